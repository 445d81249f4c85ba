"""Price lists, for hosted models and for hardware."""

from collections.abc import Callable, Mapping, Sequence

from breakeven.readers.prices import genai_prices, hardware_table, hosted_table, litellm, openrouter, skypilot
from breakeven.readers.prices.price_list import PriceList
from breakeven.readers.reading import ImportOptions, Reading, UnknownFormatError
from breakeven.readers.upload import Upload

# A format's reader adds what it finds to the list, and says whether the file was its own.
_Formats = Mapping[str, Callable[[Upload, PriceList], bool]]

_HOSTED: _Formats = {
    "genai-prices": genai_prices.read,
    "openrouter": openrouter.read,
    "litellm": litellm.read,
    "table": hosted_table.read,
}
_HARDWARE: _Formats = {"skypilot": skypilot.read, "table": hardware_table.read}


def read_hosted(uploads: Sequence[Upload], options: ImportOptions) -> Reading:
    wanted = (
        "genai-prices, LiteLLM or OpenRouter JSON, or a table with columns such as provider, "
        "provider_model, input_per_million and output_per_million"
    )
    return _read(uploads, options, _HOSTED, wanted)


def read_hardware(uploads: Sequence[Upload], options: ImportOptions) -> Reading:
    wanted = "SkyPilot's vms.csv, or a table with columns such as provider, gpu_name, gpus and price_per_hour"
    return _read(uploads, options, _HARDWARE, wanted)


def _read(uploads: Sequence[Upload], options: ImportOptions, formats: _Formats, wanted: str) -> Reading:
    prices = PriceList(options)
    found = set()
    for upload in uploads:
        name = next((name for name, read in formats.items() if read(upload, prices)), None)
        if name is None:
            raise UnknownFormatError(f"{upload.where} is not a price list that can be read: send {wanted}")
        found.add(name)
    return prices.reading("+".join(sorted(found)))
