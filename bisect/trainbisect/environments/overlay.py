"""Lays over the user's own environment only the dependencies that a revision refuses, or that a range moves."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

from trainbisect.base.atomic import build_folder_once
from trainbisect.base.digest import digest
from trainbisect.base.errors import SetupError
from trainbisect.environments.distributions import distributions_of
from trainbisect.environments.installation import Installation, install_locked
from trainbisect.environments.locks import Unresolvable, compile_requirements, pins_in, without_a_limit
from trainbisect.environments.requirements import Requirements
from trainbisect.environments.uv import Announce, Uv, UvRefused
from trainbisect.metadata.requirements import applies, parse_requirement, valid_requirements
from trainbisect.values.measurement import Environment

# Each round follows the requirements one level down; real chains have two (transformers, tokenizers, the hub client).
_ROUNDS = 8


def lay_over(
    uv: Uv,
    folder: Path,
    base: Installation,
    needs: Requirements,
    day: date | None,
    announce: Announce,
    by_address: Collection[str] = (),
) -> Installation:
    """Not with the full resolver, which would replace builds that are on no index, such as torch+cu121.

    The packages `by_address` are laid too, since a version cannot show whether they came from there.
    """
    version = base.environment.python_version
    if not needs.accepts_python(version):
        raise SetupError(
            f"this revision needs Python {needs.requires_python}, and --python is {version}",
            next_step="leave out --python to have an environment resolved, or narrow the range",
        )

    current = base

    def fill(text: str, target: Path) -> None:
        new = [f"{name} {pin}" for name, pin in pins_in(text).items() if current.environment.packages.get(name) != pin]
        announce(f"laying over your environment: {', '.join(new)}")
        install_locked(uv, text, target, announce, "--python", base.python, "--target", target)

    names = set(by_address)
    for _ in range(_ROUNDS):
        refused = needs.refused_in(current.environment)
        if not refused and (current.overlay or not names):
            replaced = tuple(name for name in needs.provided if name in current.environment.packages)
            return replace(current, environment=replace(current.environment, replaced=replaced))
        names |= {canonicalize_name(requirement.name) for requirement in refused}
        chosen = needs.about(names)
        wanted = [*chosen.requirements, *chosen.locked]
        try:
            text = _lock(uv, base, wanted, _limits_on(names, base, needs), day, *without_a_limit(needs))
            # dill pickles a whole module by value unless its path has this word, and `datasets` then fails.
            overlay = build_folder_once(folder / f"{digest(text, version)}-site-packages", partial(fill, text))
        except UvRefused as refusal:
            raise Unresolvable.because(str(refusal)) from None
        laid = list(metadata.distributions(path=[str(overlay)]))
        versions = {str(canonicalize_name(found.name)): found.version for found in laid}
        environment = Environment(
            digest(base.environment.key, versions, *[text] * bool(by_address)),
            version,
            {**base.environment.packages, **versions},
            laid_over=tuple(sorted(versions)),
        )
        current = Installation(base.python, environment, overlay=overlay)
        theirs = {line for found in laid for line in found.requires or () if applies(parse_requirement(line), version)}
        needs = replace(needs, requirements=tuple(sorted({*needs.requirements, *theirs})))
    raise Unresolvable.because("still refused: " + ", ".join(map(str, needs.refused_in(current.environment))))


def lay_moved(
    uv: Uv,
    folder: Path,
    base: Installation,
    needs: Requirements,
    ends: Sequence[Requirements],
    day: date | None,
    announce: Announce,
) -> Installation:
    """For a commit: also the packages whose pin, cap or address is not the same all along the range."""
    has, version = base.environment.packages, base.environment.python_version
    names = {name for end in ends for name in needs.moved_since(end) if name in has} - {*needs.provided}
    moved = needs.about(names)
    lines = [each for each in map(parse_requirement, (*moved.requirements, *moved.locked)) if applies(each, version)]
    by_address = {str(canonicalize_name(each.name)) for each in lines if each.url}
    free = [name for name in sorted(names - by_address) if not moved.about([name]).locked]
    newer = [pin for name in free for pin in _past_a_cap(uv, base, moved.about([name]), name, ends, day)]
    needs = replace(needs, requirements=(*needs.requirements, *moved.locked, *newer))
    return lay_over(uv, folder, base, needs, day, announce, by_address)


def _past_a_cap(
    uv: Uv, base: Installation, own: Requirements, name: str, ends: Sequence[Requirements], day: date | None
) -> list[str]:
    """A pin of the newest version, if only a cap that this revision lacks would keep the user on theirs."""
    environment = base.environment
    caps = [each for end in ends if not (each := end.about([name])).refused_in(environment) and each.moved_since(own)]
    if not own.requirements or own.refused_in(environment) or not any(each.requirements for each in caps):
        return []
    try:
        newest = pins_in(_lock(uv, base, list(own.requirements), [], day, *without_a_limit(own))).get(name)
    except UvRefused as refusal:
        raise Unresolvable.because(str(refusal)) from None
    upgraded = replace(environment, packages={name: newest or ""})
    return [f"{name}=={newest}"] if newest and any(each.refused_in(upgraded) for each in caps) else []


def _lock(uv: Uv, base: Installation, wanted: list[str], limits: list[str], day: date | None, *more: str) -> str:
    """Versions that also suit the packages that stay come first, even if they are newer than the revision's day."""
    options = ("--no-deps", "--python", str(base.python), *more)
    for limit in dict.fromkeys([day, None]) if limits else ():
        with suppress(UvRefused):
            return compile_requirements(uv, [*wanted, *limits], limit, *options)
    return compile_requirements(uv, wanted, day, *options)


def _limits_on(names: Collection[str], base: Installation, needs: Requirements) -> list[str]:
    """What the packages that are held fixed ask of these."""
    held = (found for name, found in distributions_of(base.python).items() if name not in {*names, *needs.provided})
    return [
        f"{requirement.name}{requirement.specifier}"
        for requirement in valid_requirements(line for found in held for line in found.project.requirements)
        if canonicalize_name(requirement.name) in names and applies(requirement, base.environment.python_version)
    ]
