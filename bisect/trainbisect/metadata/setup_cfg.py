"""Reading setup.cfg."""

import configparser
import re
from pathlib import Path

from packaging.utils import canonicalize_name

from trainbisect.base.text import read_text
from trainbisect.metadata.project import ProjectMetadata, read_requirements, requirement_lines, top_level


def read_setup_cfg(tree: Path) -> ProjectMetadata:
    path = tree / "setup.cfg"
    if not path.is_file():
        return ProjectMetadata()
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(read_text(path), "setup.cfg")

    def section(name: str) -> dict[str, str]:
        return {key.replace("-", "_"): value for key, value in parser.items(name)} if name in parser else {}

    def requirements(value: str) -> tuple[str, ...]:
        if value.startswith("file:"):
            return tuple(line for name in _items(value[len("file:") :]) for line in read_requirements(tree / name))
        # On one line a semicolon separates requirements, unless a marker follows it.
        return requirement_lines(value if "\n" in value else re.split(r";(?![^;]*['\"])", value))

    metadata, options = section("metadata"), section("options")
    pairs = (item.partition("=") for item in _items(options.get("package_dir", "")))
    folders = {name.strip(): folder.strip() for name, _, folder in pairs}
    root = folders.pop("", None) or section("options.packages.find").get("where", "").strip()
    version = metadata.get("version", "")
    return ProjectMetadata(
        name=metadata.get("name"),
        version=version if version[:1].isdigit() else None,
        requirements=requirements(options["install_requires"]) if "install_requires" in options else None,
        extras={
            canonicalize_name(name): requirements(value) for name, value in section("options.extras_require").items()
        },
        requires_python=options.get("python_requires", "").strip(),
        roots=(root,) if root else (),
        packages=top_level(_items(options.get("packages", "")) + _items(options.get("py_modules", ""))),
        folders=folders,
    )


def _items(value: str) -> list[str]:
    return [item.strip() for item in re.split(r"[,\n]", value) if item.strip()]
