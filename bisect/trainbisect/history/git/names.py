"""Which commit a name stands for: anything git understands, or a release number."""

import re
from functools import cached_property

from packaging.version import Version

from trainbisect.base.errors import SetupError
from trainbisect.history.git.repository import Mirror, Repository
from trainbisect.metadata.tree import VERSION_MODULES
from trainbisect.metadata.versions import nearest, parse_version

_VERSION_FILES = ("setup.py", "setup.cfg", "pyproject.toml", "VERSION", "version.txt")
_SETS_VERSION = re.compile(
    r"""(?:\s*|.*\bsetup\(.*\b)_*version_*\s*(?::\s*str\s*)?=\s*["']?v?(\d+\.[\w.-]+)|v?(\d+\.[\w.-]+)\s*$""", re.I
)


def release_number(name: str) -> Version | None:
    # Without a dot it is more likely the start of a hash.
    return parse_version(name) if "." in name else None


class RevisionNames:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._git = repository.git

    def commit(self, name: str) -> str:
        if not name or name.startswith(("-", "^")) or "\0" in name:
            raise SetupError(f'"{name}" is not a revision', next_step="name a commit, a branch, a tag or a release")
        stem = re.split(r"[~^]", name)[0]
        commit = self._look_up(name, stem)
        if (commit is None or self._may_have_moved(stem)) and self._repository.update(stem):
            commit = self._look_up(name, stem)
        release = release_number(stem)
        if commit is None and release and release in self._declared:
            commit = self._parse(self._declared[release] + name[len(stem) :])
        if commit is None:
            raise self._unknown(name, release)
        return commit

    def lasting_tag(self, name: str) -> str | None:
        """The commit of an annotated tag, or of a release's tag. Others, such as `nightly`, are often moved."""
        ref = f"refs/tags/{name}"
        if re.search(r"[~^@:]", name):
            return None
        if self._git.attempt("cat-file", "-t", ref).output == "tag":
            return self._parse(ref)
        if release_number(name) is None:
            return None
        if self._parse(name):  # it may be a branch that is named 1.2
            return self._parse(ref)
        return self._look_up(name, name)

    def _look_up(self, name: str, stem: str) -> str | None:
        commit = self._parse(name)
        if commit is None and (tag := self._tag_for(stem)):
            return self._parse(f"refs/tags/{tag}{name[len(stem) :]}")
        return commit

    def _parse(self, name: str) -> str | None:
        result = self._git.attempt("rev-parse", "--verify", f"{name}^{{commit}}")
        if "is ambiguous" in result.errors:
            spellings = [f"refs/{kind}/{name}" for kind in ("tags", "heads", "remotes")]
            meanings = {ref: commit for ref in spellings if (commit := self._parse(ref))}
            if not result.ok or len(meanings) < 2 or len(set(meanings.values())) > 1:
                hints = [line.removeprefix("hint:").strip() for line in result.errors.splitlines() if ":   " in line]
                raise SetupError(
                    f'the revision "{name}" is ambiguous',
                    *(f"it could be {meaning}" for meaning in dict.fromkeys([*meanings, *hints])),
                    next_step="give the full name, or more digits of the hash",
                )
        return result.output if result.ok else None

    def _may_have_moved(self, stem: str) -> bool:
        if not isinstance(self._repository, Mirror):
            return False
        ref = self._git.attempt("rev-parse", "--verify", "--symbolic-full-name", stem).output
        return ref != "" and not ref.startswith("refs/tags/")

    def _tags(self) -> dict[Version, list[str]]:
        tags: dict[Version, list[str]] = {}
        for tag in self._git.run("for-each-ref", "--format=%(refname:strip=2)", "refs/tags").split():
            if version := parse_version(re.sub(r"^[A-Za-z][\w-]*?[-_/](?=v?\d+\.)", "", tag)):
                tags.setdefault(version, []).append(tag)
        return tags

    def _tag_for(self, name: str) -> str | None:
        release = release_number(name)
        tags = self._tags().get(release, []) if release else []
        # "v1.2" outranks "docs-1.2"; a tag with a prefix counts where the project has no other kind.
        tags = [tag for tag in tags if parse_version(tag)] or tags
        if f"v{name}" in tags:
            return f"v{name}"
        if len({self._parse(f"refs/tags/{tag}") for tag in tags}) > 1:
            raise SetupError(
                f'the release "{name}" is ambiguous', f"it could be {' or '.join(tags)}", next_step="name the tag"
            )
        return tags[0] if tags else None

    @cached_property
    def _declared(self) -> dict[Version, str]:
        """Each version that the project's files ever stated, with the last commit to set it."""
        if self._repository.promisor:
            return {}  # A partial clone would have to download every state of these files.
        modules = [f":(top,glob){root}*/{module}" for root in ("", "src/") for module in VERSION_MODULES]
        # Reading the history of a few top-level files takes a fraction of the time that patterns take.
        return self._set_in([f":(top){file}" for file in _VERSION_FILES]) or self._set_in(modules)

    def _set_in(self, paths: list[str]) -> dict[Version, str]:
        patches = self._git.attempt(
            *("log", "--format=%x00%H", "--patch", "--unified=0", "--no-color", "--no-ext-diff", "--no-textconv"),
            *("--no-show-signature", "--no-renames", "--root", "--ignore-missing"),
            *("HEAD", "--branches", "--remotes", "--", *paths),
        ).output
        cut_off = self._repository.cut_off_commits()  # these seem to add every line
        declared: dict[Version, str] = {}
        for patch in patches.split("\0")[1:]:
            commit, *lines = patch.split("\n")
            added = {_version_in(line[1:]) for line in lines if line.startswith("+")}
            removed = {_version_in(line[1:]) for line in lines if line.startswith("-")}
            for version in added - removed:
                if version and commit not in cut_off:
                    declared.setdefault(version, commit)
        return declared

    def _unknown(self, name: str, release: Version | None) -> SetupError:
        cause = f'there is no revision "{name}" in {self._repository.name}'
        if self._repository.cut_off_commits():
            return SetupError(cause, "it is a shallow clone", next_step="git fetch --unshallow --tags")
        is_local = not isinstance(self._repository, Mirror)
        if release is None:
            return SetupError(cause, next_step="check the spelling" + (", or run `git fetch`" if is_local else ""))
        near = nearest(release, self._tags() or self._declared)
        return SetupError(
            cause,
            "no tag has that number, and no commit sets that version",
            *([f"the nearest are {near}"] if near else []),
            next_step="git fetch --tags" if is_local else "name a tag or a commit",
        )


def _version_in(line: str) -> Version | None:
    match = _SETS_VERSION.match(line)
    return parse_version(match[1] or match[2]) if match else None
