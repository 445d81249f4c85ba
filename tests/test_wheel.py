import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
# Where each folder of the checkout lies in the wheel.
SHIPPED = {"service/breakeven": "breakeven", "migrations": "breakeven/migrations"}


def test_the_wheel_holds_every_file_that_the_service_reads(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = set(wheel.namelist())

    expected = {"breakeven/openapi/openapi.json"} | {
        f"{target}/{file.relative_to(ROOT / source)}"
        for source, target in SHIPPED.items()
        for file in (ROOT / source).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts and not file.name.startswith(".")
    }
    assert expected - names == set()
    for part in ("migrations/versions/", "catalog/starter/", "web/"):
        assert any(name.startswith(f"breakeven/{part}") for name in names), part
