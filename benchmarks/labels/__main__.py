"""Plants seeded faults in the shared recordings, runs the real stages, and counts the outcomes.

What the model hears is cached, so a second run takes seconds.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from benchmarks.harness import SHARED, show
from benchmarks.labels import voices
from benchmarks.labels.faults import Planter
from benchmarks.labels.trial import Outcome, Trial
from benchmarks.labels.voices import Case
from tahqiq.core.clips import Riwaya

_LONGEST_PLANTED = 300_000
"""Bytes of a file. Faults go into the shorter ones, where they are harder to notice."""


class Figures:
    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._trial = Trial(options.folder, options.aligner)
        folders = [*(SHARED / name for name in voices.STUDIO[options.voices]), *options.reciters]
        self._studio = {folder: voices.reciter(folder) for folder in folders}
        self._phones = voices.phones(options.voices)

    def _planter(self, seed: str) -> Planter:
        return Planter(self._options.folder / "sounds", seed)

    def _share(
        self,
        name: str,
        outcomes: Sequence[Outcome],
        is_counted: Callable[[Outcome], object],
        **target: float,
    ) -> None:
        counted = sum(bool(is_counted(outcome)) for outcome in outcomes)
        show(f"{name}: {counted} of {len(outcomes)}", 100 * counted / len(outcomes), "%", **target)
        for outcome in outcomes if self._options.verbose else ():
            if bool(is_counted(outcome)) == ("at_most" in target):
                print(f"    {outcome}")

    def clean(self) -> None:
        outcomes = []
        for folder, cases in self._studio.items():
            outcomes += self._trial.reciter(folder, cases, is_told=False)
            votes = (
                note.text for note in self._trial.notes if note.title in ("Riwaya", "Numbering")
            )
            print(f"{folder.name}: {' '.join(votes)}")
        self._share(
            "Clean studio clips lost or changed", outcomes, lambda o: not o.is_right, at_most=0.2
        )
        self._share("Clean studio clips flagged", outcomes, lambda o: o.is_flagged, at_most=3)
        self._word_times(outcomes)
        outcomes = self._trial.crowd(self._phones)
        self._share("Right phone labels kept", outcomes, lambda o: o.is_right, at_least=96)
        self._share("Right phone labels flagged", outcomes, lambda o: o.is_flagged, at_most=100)
        outcomes = self._trial.crowd(voices.phones(self._options.voices, are_mislabelled=True))
        self._share(
            "Wrong phone labels of the source, kept",
            outcomes,
            lambda o: [row.label.text for row in o.kept if not row.origin] == [o.true_text],
            at_most=0,
        )

    def riwayat(self) -> None:
        for folder, cases in self._studio.items():
            if cases[0].claim.riwaya == Riwaya.WARSH:
                as_hafs = [replace(c, claim=replace(c.claim, riwaya=Riwaya.HAFS)) for c in cases]
                outcomes = self._trial.reciter(folder, as_hafs, is_told=False)
                self._share(
                    f"{folder.name}, filed as Hafs, given Warsh",
                    outcomes,
                    lambda o: all(row.claim.riwaya == Riwaya.WARSH for row in o.rows),
                    at_least=100,
                )

    def _word_times(self, outcomes: Sequence[Outcome]) -> None:
        starts = {
            (str(outcome.case.path.relative_to(SHARED)), word.word): word.start
            + (row.origin.start - row.origin.lead if row.origin else 0)
            for outcome in outcomes
            if SHARED in outcome.case.path.parents
            for row in reversed(outcome.kept)
            for word in reversed(row.label.words)  # Of a repeat, the first counts.
        }
        files = {str(outcome.case.path) for outcome in outcomes}
        errors = np.array(
            [
                starts.get((row["file"], row["word"]), np.inf) - row["start"]
                for row in map(
                    json.loads, (SHARED / "timings/words.jsonl").read_text().splitlines()
                )
                if row["source"].startswith("quran-align") and str(SHARED / row["file"]) in files
            ]
        )
        within = 100 * np.mean(abs(errors) <= 0.3)
        show(
            f"Of {len(errors)} word starts, within 0.3 s of quran-align's", within, "%", at_least=95
        )
        show("Their median error", 1000 * np.median(abs(errors)), "ms", at_most=60)
        show("Their median lateness", 1000 * np.median(errors), "ms")

    def _planted(self, faults: Callable[[Planter], dict]) -> Iterator[Outcome]:
        """Replaces every third file, so that each fault lies between files that are right."""
        for turn in range(self._options.rounds):
            for folder, cases in self._studio.items():
                planter, planted = self._planter(f"{folder.name}/{turn}"), list(cases)
                short = [c for c in cases if c.path.stat().st_size < _LONGEST_PLANTED]
                for index in range(turn % 3, len(cases), 3):
                    kinds = list(faults(planter).items())
                    planter.random.shuffle(kinds)
                    for name, plant in kinds if cases[index] in short else ():
                        if case := plant(cases[index], short):
                            planted[index] = replace(case, fault=name)
                            break
                outcomes = self._trial.reciter(folder, planted)
                yield from (outcome for outcome in outcomes if outcome.case.fault != "none")

    def faults(self) -> None:
        by_kind = defaultdict(list)
        for outcome in self._planted(lambda planter: planter.of_the_sound):
            by_kind[outcome.case.fault].append(outcome)
        for kind, outcomes in sorted(by_kind.items()):
            self._share(f"Noticed: {kind}", outcomes, lambda o: o.is_noticed, at_least=90)
        every = [outcome for outcomes in by_kind.values() for outcome in outcomes]
        show(
            "Noticed, of all kinds", 100 * np.mean([o.is_noticed for o in every]), "%", at_least=97
        )
        planter, by_phone = self._planter("phones"), []
        for name, plant in planter.of_the_sound.items():
            made = (plant(case, self._phones) for case in planter.random.sample(self._phones, 10))
            by_phone += [replace(case, fault=name) for case in made if case]
        outcomes = self._trial.crowd(by_phone)
        self._share("Noticed, in phone clips", outcomes, lambda o: o.is_noticed, at_least=97)

    def wrong_labels(self) -> None:
        def is_safe(outcome: Outcome) -> bool:
            return outcome.is_right or not outcome.kept

        shifted = list(self._planted(lambda planter: {"off by one": planter.off_by_one}))
        self._share(
            "Off by one, repaired in the studio", shifted, lambda o: o.is_right, at_least=99
        )
        planter = self._planter("labels")
        cases: list[Case | None] = [
            planter.under_a_neighbours_label(case, step)
            for case in self._phones
            for step in (-1, 1)
        ]
        shifted = self._trial.crowd([case for case in cases if case])
        self._share("Off by one, repaired on phones", shifted, lambda o: o.is_right, at_least=96)
        unrelated = list(self._planted(lambda planter: {"unrelated": planter.misfiled}))
        self._share("Unrelated, rejected or identified: studio", unrelated, is_safe, at_least=99.5)
        self._share("The same, identified", unrelated, lambda o: o.is_right, at_least=0)
        unrelated = self._trial.crowd([*map(planter.under_an_unrelated_label, self._phones * 8)])
        self._share("Unrelated, rejected or identified: phones", unrelated, is_safe, at_least=99.5)
        show("The same, identified", 100 * np.mean([o.is_right for o in unrelated]), "%")


def main() -> None:
    parts = "clean", "riwayat", "wrong_labels", "faults"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)}; by default all")
    parser.add_argument("--voices", choices=voices.STUDIO, default="held-out")
    parser.add_argument("--reciters", nargs="*", type=Path, default=[], help="more folders")
    parser.add_argument("--aligner", help="in place of the one that ships")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--folder", type=Path, default=user_cache_path("tahqiq") / "labels")
    parser.add_argument("--verbose", action="store_true", help="list each miss")
    options = parser.parse_args()
    figures = Figures(options)
    for part in options.parts or parts:
        getattr(figures, part)()


if __name__ == "__main__":
    main()
