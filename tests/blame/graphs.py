"""Draws a commit graph whose every commit has a known value, and writes it to real git in one call.

Each setting is a line in a file. A fault puts a prime of its own there, and the value is the product of all the lines,
so the value at the bad end names exactly the edits that are in force.
"""

import math
from dataclasses import dataclass

PRIMES = [n for n in range(2, 400) if all(n % d for d in range(2, n))]
FILES, LINES = 3, 3


@dataclass(frozen=True)
class Setting:
    factor: int = 1
    author: int | None = None  # the commit that wrote it


@dataclass(frozen=True)
class Commit:
    parents: tuple[int, ...]
    settings: tuple[Setting, ...]

    @property
    def value(self):
        return float(math.prod(setting.factor for setting in self.settings))


class Graph:
    def __init__(self, random, length):
        self.commits = [Commit((), (Setting(),) * (FILES * LINES))]
        self._random, self._primes, self._reverted = random, random.sample(PRIMES[:30], 30), []
        heads = [0]  # main first
        for _ in range(length):
            at = random.randrange(len(heads))
            action = random.choices(
                ["filler", "fault", "revert", "again", "fork", "merge", "catch up"], [3, 3, 2, 2, 2, 2, 2]
            )[0]
            if action == "fork":
                heads.append(heads[at])
            elif action == "merge" and at:
                into = random.choice([0, random.randrange(at)])
                heads[into] = self._merge(heads[into], heads.pop(at))
            elif action == "catch up" and at:
                heads[at] = self._merge(heads[at], heads[0])
            else:
                heads[at] = self._edit(heads[at], action)
        for head in heads[1:]:
            heads[0] = self._merge(heads[0], head)
        self.bad = heads[0]

    def ancestors(self, commit):
        found = {commit}
        for number in range(commit, -1, -1):
            found |= set(self.commits[number].parents) if number in found else set()
        return found

    def write(self, repo):
        """Returns the hash of each commit."""
        script = []
        for number, commit in enumerate(self.commits):
            script += [f"commit refs/heads/c{number:03}", f"mark :{number + 1}"]
            script += [f"committer A <a@example.com> {1_700_000_000 + number} +0000", "data 0"]
            script += [f"{word} :{parent + 1}" for word, parent in zip(("from", "merge"), commit.parents, strict=False)]
            for file in range(FILES):
                lines = list(enumerate(commit.settings))[file * LINES : (file + 1) * LINES]
                text = "".join(f"setting_{at} = {setting.factor}\n" for at, setting in lines)
                script += [f"M 100644 inline file_{file}.py", f"data {len(text)}", text]
        repo.git("fast-import", "--quiet", "--force", stdin="".join(f"{line}\n" for line in script))
        return repo.git("for-each-ref", "--format=%(objectname)", "refs/heads/c*").split()[: len(self.commits)]

    def _edit(self, parent, action):
        settings, me = list(self.commits[parent].settings), len(self.commits)
        clean = [at for at, setting in enumerate(settings) if setting.factor == 1]
        faulty = [at for at, setting in enumerate(settings) if setting.factor > 1]
        again = [(at, factor) for at, factor in self._reverted if at in clean]
        if action == "fault" and clean:
            settings[self._random.choice(clean)] = Setting(self._primes.pop(), me)
        elif action == "revert" and faulty:
            at = self._random.choice(faulty)
            self._reverted.append((at, settings[at].factor))
            settings[at] = Setting(1, me)
        elif action == "again" and again:
            at, factor = again[-1]
            settings[at] = Setting(factor, me)
        return self._add((parent,), settings)

    def _merge(self, ours, theirs):
        common = self.ancestors(ours) & self.ancestors(theirs)
        if theirs in common:
            return ours
        sides = [self.commits[number].settings for number in (max(common), ours, theirs)]
        settings = []
        for base, mine, other in zip(*sides, strict=True):
            dropped = self._random.random() < 0.2
            settings.append(mine if dropped or other.factor in (base.factor, mine.factor) else other)
        return self._add((ours, theirs), settings)

    def _add(self, parents, settings):
        self.commits.append(Commit(parents, tuple(settings)))
        return len(self.commits) - 1
