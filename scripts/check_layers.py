"""Checks the rules that keep the code in layers. Usage: check_layers.py [ROOT]."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# These build on the public headers alone, as an application would.
PUBLIC_ONLY = {"api/vocoder", "api/c"}
# These treat all providers alike.
NAMELESS = {"decide/judge", "decide/choice", "decide/tune", "serve", "api/session"}
CATALOGUE = "src/machine/providers/catalogue"
# What the public headers and the examples may include.
HEADER = r"<(ortwise/\w+\.h(pp)?|\w+)>"
C_HEADER = r"<(ortwise/ortwise|std\w+|string|inttypes|math)\.h>"


def code_files(folder: Path) -> list[Path]:
    return sorted([*folder.rglob("*.[ch]pp"), *folder.rglob("*.[ch]")])


def included_paths(file: Path) -> list[str]:
    return re.findall(r'^#\s*include\s+"([^"]+/[^"]+)"', file.read_text(), re.MULTILINE)


def layer_of(path: str, layers: list[str]) -> str | None:
    return next((layer for layer in layers if path.startswith(layer + "/")), None)


def layer_faults(root: Path) -> Iterator[str]:
    lines = (root / "src/layers.txt").read_text().splitlines()
    layers = [line.split()[0] for line in lines if line[:1].isalpha()]
    for file in code_files(root / "src"):
        layer = layer_of(file.relative_to(root / "src").as_posix(), layers)
        if layer is None:
            yield f"{file}: its folder is not in src/layers.txt"
            continue
        allowed = [layer] if layer in PUBLIC_ONLY else layers[: layers.index(layer) + 1]
        for path in included_paths(file):
            if layer_of(path, allowed) is None:
                yield f"{file}: {layer}/ may not include {path}"


def public_faults(root: Path) -> Iterator[str]:
    for file in code_files(root / "include") + code_files(root / "examples"):
        for header in re.findall(r"^#\s*include\s+(\S+)", file.read_text(), re.MULTILINE):
            if not re.fullmatch(C_HEADER if file.suffix in (".c", ".h") else HEADER, header):
                yield f"{file}: {header} is neither a public nor a standard header"


def name_faults(root: Path) -> Iterator[str]:
    tokens = {file.stem for file in code_files(root / CATALOGUE)} - {"cpu"}
    for layer in sorted(NAMELESS):
        for file in code_files(root / "src" / layer):
            for token in sorted(tokens & set(re.findall(r"[a-z]+", file.read_text().lower()))):
                yield f"{file}: {layer}/ may not name the provider {token}"


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent
    faults = [*layer_faults(root), *public_faults(root), *name_faults(root)]
    print("\n".join(faults) or "the layers are in order")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
