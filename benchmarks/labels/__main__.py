"""Plants seeded faults in the shared recordings, runs the real stages, and counts the outcomes.

What the model hears is cached, so a second run takes seconds.
"""

import argparse
import os
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from pathlib import Path

from benchmarks.harness import show
from benchmarks.labels import recordings
from benchmarks.labels.recordings import NUMBERINGS, Case, Planter
from benchmarks.labels.trial import Outcome, TranscriptsOnly, Trial
from tahqiq.config.listen import ListenConfig
from tahqiq.core.clips import Numbering
from tahqiq.core.digests import seeded_fraction
from tahqiq.listen.load import open_listener

TUNING = {"Ahmed_Al_Lahdan_32kbps", "Hudhaify_64kbps", "warsh/Aboul_Barakat_64kbps", "tlog"}
"""The voices on which the weights and margins were chosen. See docs/labels.md for its limits."""

HARD_AYAT = {(2, 1), (36, 1), (94, 5), (94, 6), (101, 1), (101, 2)}
SUBSET = 0.2
"""The share of the surahs on which the transcript rule is tried, as it is slow."""

Sets = dict[str, list[Case]]


class Figures:
    def __init__(self, trial: Trial, reciters: Sets, crowd: Sets, seeds: range) -> None:
        self.trial, self.reciters, self.crowd, self.seeds = trial, reciters, crowd, seeds

    def planter(self, name: str, seed: int) -> Planter:
        return Planter(self.trial.folder / "sounds", f"{name}/{seed}")

    def studio(self, mode: str, plant: Callable[[str, list[Case]], list[Case]]) -> list[Outcome]:
        """The numbering is given, as a folder of planted faults is no fair test of the vote."""
        return [
            outcome
            for name, cases in self.reciters.items()
            for numbering in [{name: NUMBERINGS.get(name, Numbering.HAFS)}]
            for outcome in self.trial.reciter(name, plant(name, cases), mode, numbering=numbering)
        ]

    def clean(self, mode: str) -> list[Outcome]:
        return self.studio(mode, lambda name, cases: cases)

    def voted(self) -> list[Outcome]:
        return [
            o
            for name, own in self.reciters.items()
            for o in self.trial.reciter(name, own, "openings")
        ]

    def basmalas(self) -> list[Outcome]:
        def plant(name: str, cases: list[Case]) -> list[Case]:
            is_fit = name not in NUMBERINGS and (cases[0].claim.sura, cases[0].claim.aya) == (1, 1)
            return self.planter(name, 0).with_basmalas(cases) if is_fit else []

        return self.studio("all", plant)

    def single_faults(self) -> list[Outcome]:
        return [
            outcome
            for seed in self.seeds
            for outcome in self.studio(
                "all", lambda name, own, s=seed: self.planter(name, s).with_single_faults(own, s)
            )
        ]

    def shifted_runs(self) -> list[Outcome]:
        return [
            outcome
            for seed in self.seeds
            for outcome in self.studio(
                "suspects", lambda name, own, s=seed: self.planter(name, s).with_shifted_runs(own)
            )
        ]

    def phones(self) -> list[Outcome]:
        outcomes = []
        for name, cases in self.crowd.items():
            wrong = [c for s in self.seeds for c in self.planter(name, s).with_wrong_claims(cases)]
            outcomes += self.trial.crowd(name, [*cases, *dict.fromkeys(wrong)])
        return outcomes

    def phones_with_wrong_edges(self) -> list[Outcome]:
        return [
            outcome
            for name, own in self.crowd.items()
            for planter in [self.planter(name, self.seeds[0])]
            for outcome in self.trial.crowd(name, list(planter.with_wrong_edges(own)))
        ]


def share(
    title: str, outcomes: Iterable[Outcome], test: Callable[[Outcome], object], **target: float
) -> None:
    """Over all voices, and over the held-out ones."""
    outcomes = list(outcomes)
    held_out = [outcome for outcome in outcomes if outcome.name not in TUNING]
    for name, group in (title, outcomes), ("    held out", held_out):
        if group:
            count = sum(bool(test(outcome)) for outcome in group)
            show(f"{name} ({count} of {len(group)})", 100 * count / len(group), "%", **target)


def planted(outcomes: Iterable[Outcome], *faults: str) -> list[Outcome]:
    return [outcome for outcome in outcomes if outcome.case.fault in faults]


def report_openings(figures: Figures) -> None:
    first = [
        o for o in planted(figures.voted(), "none") if o.name in NUMBERINGS or o.case.claim.aya == 1
    ]
    for name, numbering in NUMBERINGS.items():
        own = [outcome.clip for outcome in first if outcome.name == name]
        votes = [clip.evidence.vote for clip in own if clip.evidence and clip.evidence.vote]
        is_right = all(clip.label and clip.label.numbering == numbering for clip in own)
        title = f"{name} numbered as {numbering} ({votes.count(numbering)} of {len(votes)} votes)"
        show(title, is_right, at_least=1)
    first = [outcome for outcome in first if outcome.case.claim.aya == 1]
    said = [outcome for outcome in first if any(outcome.case.truth.formulas)]
    share("Formulas in the recordings, found", said, lambda o: o.is_right, at_least=100)
    share("Joined basmalas found", figures.basmalas(), lambda o: o.is_right, at_least=99)
    bare = [outcome for outcome in first if outcome not in said]
    share("False formulas", bare, lambda o: not o.is_right, at_most=0)


def report_repair(figures: Figures, *, with_targets: bool = True) -> None:
    clean, studio, phones = figures.clean("all"), figures.single_faults(), figures.phones()
    right, both = planted(clean, "none"), studio + phones
    hard = [o for o in right if (o.case.claim.sura, o.case.claim.aya) in HARD_AYAT]
    is_right, is_changed = attrgetter("is_right"), attrgetter("is_relabelled_or_rejected")
    is_rejected, near = attrgetter("clip.rejection"), ("off by one", "two ayat")
    is_unsure = attrgetter("is_unsure")
    rows = [
        ("Clean studio clips relabelled or rejected", right, is_changed, {"at_most": 0.5}),
        ("Clean studio clips flagged as unsure", right, is_unsure, {}),
        ("Disjoined letters, 94:5-6 and 101:1-2 kept", hard, is_right, {"at_least": 100}),
        ("Off by one or two ayat, repaired", planted(both, *near), is_right, {"at_least": 95}),
        ("  of studio clips alone", planted(studio, *near), is_right, {}),
        ("  of crowd clips alone", planted(phones, *near), is_right, {}),
        ("Unrelated labels rejected", planted(both, "unrelated"), is_rejected, {"at_least": 98}),
        ("Half an ayah rejected", planted(studio, "half"), is_rejected, {}),
        (
            "The real halves of 110:3 rejected",
            planted(clean, "split"),
            is_rejected,
            {"at_least": 100},
        ),
        ("Right crowd labels kept", planted(phones, "none"), is_right, {"at_least": 93}),
        ("Right crowd labels flagged as unsure", planted(phones, "none"), is_unsure, {}),
        ("Kept rows that are right", [o for o in both if o.is_kept], is_right, {"at_least": 99}),
    ]
    for title, outcomes, test, target in rows:
        share(title, outcomes, test, **(target if with_targets else {}))


def report_edges(figures: Figures) -> None:
    outcomes = figures.phones_with_wrong_edges()
    titles = {"half": "Half of a crowd clip", "more": "A crowd clip with other speech after it"}
    for fault, title in titles.items():
        own = planted(outcomes, fault)
        share(f"{title}, rejected", own, lambda o: not o.is_kept)
        share("  or flagged", own, lambda o: o.is_unsure or not o.is_kept)


def report_audit(figures: Figures) -> None:
    shifted = planted(figures.shifted_runs(), "shifted")
    share("Suspects: clips in shifted runs repaired", shifted, lambda o: o.is_right, at_least=95)
    later = [outcome for outcome in figures.clean("suspects") if outcome.case.claim.aya != 1]
    for name in [None, *figures.reciters]:
        clips = [outcome.clip for outcome in later if name in (None, outcome.name)]
        heard = sum(clip.seconds for clip in clips if clip.evidence and clip.evidence.check)
        title = f"  {name}" if name else "Suspects: audio heard beyond first ayat, clean reciters"
        show(title, 100 * heard / sum(clip.seconds for clip in clips), "%", at_most=20)


def subset(sets: Sets) -> Sets:
    def is_in(case: Case) -> bool:
        return seeded_fraction(0, "subset", str(case.claim.sura)) < SUBSET

    return {name: own for name, cases in sets.items() if (own := list(filter(is_in, cases)))}


def main(arguments: Sequence[str] | None = None) -> None:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=home / "tahqiq/benchmark-labels")
    parser.add_argument("--model", default=ListenConfig().model)
    parser.add_argument("--seed", type=int, default=0, help="of the first round of faults")
    parser.add_argument("--rounds", type=int, default=3, help="3 replace each studio file once")
    options = parser.parse_args(arguments)
    listener = open_listener(ListenConfig(model=options.model))
    reciters, crowd = recordings.reciters(), recordings.crowd()
    seeds = range(options.seed, options.seed + options.rounds)

    print(f"{listener.identity}\nTuned on {', '.join(sorted(TUNING))}\n\nScores")
    scores = Figures(Trial(options.cache, listener), reciters, crowd, seeds)
    report_openings(scores)
    report_repair(scores)
    report_edges(scores)
    report_audit(scores)
    for title, heard_by in ("Scores", listener), ("The transcript rule", TranscriptsOnly(listener)):
        print(
            f"\n{title}, on a seeded {SUBSET:.0%} of the surahs and every crowd clip, in one round"
        )
        few = Figures(Trial(options.cache, heard_by), subset(reciters), crowd, seeds[:1])
        report_repair(few, with_targets=False)


if __name__ == "__main__":
    main()
