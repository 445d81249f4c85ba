import subprocess
import sys

from breakeven.readers.formats import Formats
from breakeven.readers.options import ReadingOptions
from breakeven.readers.upload import Upload

MODULE = """
from breakeven.readers.formats import Format, Precedence
FORMAT = Format(name="{0}", description="a {0} file", read=lambda text: {1}, precedence=Precedence.{2})
"""


def test_a_format_is_one_file_and_the_plain_table_is_tried_last(tmp_path, monkeypatch):
    folder = tmp_path / "sample_formats"
    folder.mkdir()
    (folder / "__init__.py").touch()
    (folder / "any.py").write_text(MODULE.format("plain", "text.split()", "PLAIN_TABLE"))
    (folder / "tool.py").write_text(MODULE.format("tool", "text.partition('tool:')[2]", "TOOL"))
    monkeypatch.syspath_prepend(tmp_path)
    formats = Formats("sample_formats", "a sample")
    assert formats.read("tool:1") == ("tool", "1")
    assert formats.read("1 2") == ("plain", ["1", "2"])
    assert formats.read(" ") is None
    assert (
        formats.refusal(Upload(b"a,b", ReadingOptions()))
        == "is not a sample that can be read: send a tool file, or a plain file"
    )


def test_a_log_with_iso_times_is_read_without_importing_dateparser():
    script = """
import sys
from breakeven.readers.dispatch import read
from breakeven.readers.options import WorkloadOptions
log = b"timestamp,input,output\\n2026-04-13T10:00:00Z,9,2\\n2026-04-13T10:00:02Z,7,1\\n"
print(read("workloads", [log], WorkloadOptions()).items[0].requests_per_s, "dateparser" in sys.modules)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout.split() == ["0.5", "False"]
