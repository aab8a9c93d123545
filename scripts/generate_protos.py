"""Regenerates the code and the reference page from protos/, or with --check fails if they are stale."""

import sys
import tempfile
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from grpc_tools import protoc
from spec_reference import reference_page

ROOT = Path(__file__).resolve().parent.parent
PACKAGE, PAGE = Path("phoenix/spec/generated"), Path("docs/spec-reference.md")


def generate() -> dict[Path, bytes]:
    with tempfile.TemporaryDirectory() as out:
        described = Path(out, "described")
        # Mapping protos/ onto the package's path makes the generated modules import each other by full name.
        arguments = [f"-I{PACKAGE}={ROOT / 'protos'}", f"--python_out={out}", f"--pyi_out={out}"]
        arguments += [f"--descriptor_set_out={described}", "--include_source_info"]
        if protoc.main(["protoc", *arguments, *sorted(map(str, (ROOT / "protos").glob("*.proto")))]):
            sys.exit("protoc failed")
        page = reference_page(FileDescriptorSet.FromString(described.read_bytes()))
        code = {PACKAGE / path.name: path.read_bytes() for path in (out / PACKAGE).iterdir()}
        return code | {PAGE: page.encode()}


def main() -> None:
    wanted, files = generate(), [*(ROOT / PACKAGE).glob("*_pb2.py*"), *ROOT.glob(str(PAGE))]
    present = {path.relative_to(ROOT): path.read_bytes() for path in files}
    if "--check" in sys.argv[1:]:
        stale = sorted(str(path) for path in wanted | present if wanted.get(path) != present.get(path))
        if stale:
            sys.exit(f"Out of date: {', '.join(stale)}. Run `make protos`.")
        return
    for path in present.keys() - wanted.keys():
        (ROOT / path).unlink()
    for path, content in wanted.items():
        (ROOT / path).write_bytes(content)


if __name__ == "__main__":
    main()
