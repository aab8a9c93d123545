"""Regenerates phoenix/spec/generated from protos/, or with --check fails when it is out of date."""

import sys
import tempfile
from pathlib import Path

from grpc_tools import protoc

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = "phoenix/spec/generated"


def generate() -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as out:
        # Mapping protos/ onto the package's path makes the generated modules import each other by full name.
        arguments = [f"-I{PACKAGE}={ROOT / 'protos'}", f"--python_out={out}", f"--pyi_out={out}"]
        if protoc.main(["protoc", *arguments, *sorted(map(str, (ROOT / "protos").glob("*.proto")))]):
            sys.exit("protoc failed")
        return {path.name: path.read_bytes() for path in Path(out, PACKAGE).iterdir()}


def main() -> None:
    wanted = generate()
    present = {path.name: path.read_bytes() for path in (ROOT / PACKAGE).glob("*_pb2.py*")}
    if "--check" in sys.argv[1:]:
        stale = sorted(name for name in wanted | present if wanted.get(name) != present.get(name))
        if stale:
            sys.exit(f"Out of date in {PACKAGE}: {', '.join(stale)}. Run `make protos`.")
        return
    for name in present.keys() - wanted.keys():
        (ROOT / PACKAGE / name).unlink()
    for name, content in wanted.items():
        (ROOT / PACKAGE / name).write_bytes(content)


if __name__ == "__main__":
    main()
