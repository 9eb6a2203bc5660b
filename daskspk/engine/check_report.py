"""What `check` says about an experiment's data."""

from collections import Counter
from dataclasses import dataclass
from statistics import median

from daskspk.corpus.manifest import Utterance, by_speaker
from daskspk.engine.preparation import Prepared
from daskspk.errors import counted, some

LINKED = "groups of the models and tests that target trials link"


@dataclass(frozen=True, repr=False)
class CheckReport:
    """What `check` found. It prints as a table.

    Attributes:
        rows: Each subject, such as a corpus or a noise, and what was found about it.
        problems: All that would stop a run. It is empty if one can start.
    """

    rows: list[tuple[str, str]]
    problems: list[str]

    @property
    def summary(self) -> list[str]:
        """The rows, as lines of text."""
        return [f"{subject}: {text}" if subject else f"  {text}" for subject, text in self.rows]

    def __repr__(self) -> str:
        width = max((len(subject) for subject, _ in self.rows), default=0)
        table = [f"{subject:<{width}}  {text}" for subject, text in self.rows]
        return "\n".join([*table, "", *(self.problems or ["No problems found."])])


def check_report(prepared: Prepared, *, with_protocol: bool) -> CheckReport:
    experiment = prepared.experiment
    ingested, rate, rows = prepared.ingested, prepared.ingested.rate.audio, []
    for number, source in enumerate([experiment.corpus, *experiment.corpus.background]):
        if utterances := [u for u in ingested.manifest if u.corpus == number]:
            counts = [len(own) for own in by_speaker(utterances).values()]
            seconds = [ingested.clips[u.id].samples / rate for u in utterances]
            nameless = sum(not u.has_speaker for u in utterances)
            size = f"{len(counts) - nameless:,} speakers, {len(utterances):,} utterances"
            size += f" ({nameless:,} with no speaker)" * bool(nameless)
            each = f"{min(counts):,} to {max(counts):,} utterances a speaker"
            lengths = f"{min(seconds):.1f} to {max(seconds):.1f} s (median {median(seconds):.1f} s)"
            rows.append((source.path, f"{size}, {sum(seconds) / 3600:.2f} hours"))
            rows.append(("", f"utterances of {lengths}" if nameless else f"{each}, of {lengths}"))
            rows += [("", text) for text in _metadata(utterances)]
    if rates := [f"{own:,} Hz ({n:,} files)" for own, n in sorted(ingested.file_rates.items())]:
        rows.append(("sample rates", f"{', '.join(rates)}; used at {rate:,} Hz"))
    for name, clips in ingested.noises.items():
        length = sum(clip.samples for clip in clips) / rate
        text = f"{counted(len(clips), 'file')}, {length:,.0f} s" if clips else "generated"
        if passed := ingested.passed_over[name]:
            text += f"; {passed:,} more left out as too short or mostly silence"
        rows.append((f"noise {name}", text))
    rows += [(f"room {n}", counted(len(own), "response")) for n, own in ingested.rooms.items()]
    if with_protocol and prepared.plan:
        for fold in prepared.plan.repeats[experiment.seed[0]].folds:
            protocol, trials = fold.protocol, fold.protocol.trials
            text = (
                f"{len(trials.models):,} models, {len(trials.tests):,} tests, "
                f"{len(trials):,} trials; {len(protocol.background):,} background and "
                f"{len(protocol.development):,} development utterances"
            )
            rows.append(("protocol", text))
            if trials.by_labels:
                speakers = len({u.speaker for u in trials.utterances()})
                rows.append(("", f"labelled by the list; intervals resample {speakers:,} {LINKED}"))
    if experiment.corpus.skip_bad_files:
        rows += [("skipped", file) for file in ingested.bad_files]
    return CheckReport(rows, prepared.problems)


def _metadata(utterances: list[Utterance]) -> list[str]:
    """Lines on the speakers' genders, the splits and the other columns, where there are any."""
    genders = Counter({u.speaker: u.gender for u in utterances if u.gender}.values())
    words = {"f": "female", "m": "male"}
    found = {
        "speakers": [f"{n:,} {words.get(gender, gender)}" for gender, n in sorted(genders.items())],
        "splits": sorted({u.split for u in utterances} - {""}),
        "metadata": list(utterances[0].columns),
    }
    return [f"{subject}: {some(each)}" for subject, each in found.items() if each]
