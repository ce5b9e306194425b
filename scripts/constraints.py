"""Write constraints.txt from the versions that are installed. Usage: constraints.py EXTRA,EXTRA

Only what pyproject.toml leads to is pinned, so a tool that someone tried out in their environment stays out.
"""

import sys
import tomllib
from collections.abc import Iterable
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

HEADER = "# The versions that were tested. Written by `make constraints`.\n"


def applying(lines: Iterable[str], extras: Iterable[str] = ()) -> list[Requirement]:
    """The requirements that hold on this system, with these extras."""
    settings = [{"extra": extra} for extra in ("", *extras)]
    return [need for need in map(Requirement, lines) if not need.marker or any(map(need.marker.evaluate, settings))]


def installed_versions(lines: Iterable[str]) -> dict[str, str]:
    """The version of each requirement, and of all that it requires in turn."""
    versions: dict[str, str] = {}
    waiting, seen = applying(lines), set[Requirement]()
    while waiting:
        if (need := waiting.pop()) in seen:
            continue
        seen.add(need)
        try:
            package = distribution(need.name)
        except PackageNotFoundError:
            sys.exit(f"{need} is not installed, so it cannot be pinned. Install it first.")
        if not need.specifier.contains(package.version, prereleases=True):
            sys.exit(f"{need} is required, but {package.version} is installed. Install a version that fits.")
        # A local label, such as +cpu, names a build that the public index does not have.
        versions[canonicalize_name(need.name)] = Version(package.version).public
        waiting += applying(package.requires or (), need.extras)
    return versions


def main(extras: str) -> None:
    project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
    optional = [line for extra in extras.split(",") for line in project["optional-dependencies"][extra]]
    versions = installed_versions([*project["dependencies"], *optional])
    versions.pop(project["name"], None)
    pins = "".join(f"{name}=={version}\n" for name, version in sorted(versions.items()))
    Path("constraints.txt").write_text(HEADER + pins, encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
