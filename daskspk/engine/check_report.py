"""What `check` says about an experiment's data."""

from dataclasses import dataclass
from statistics import median

from daskspk.corpus.manifest import by_speaker
from daskspk.engine.preparation import Prepared


@dataclass(frozen=True)
class CheckReport:
    summary: list[str]
    problems: list[str]  # empty if a run can start


def check_report(prepared: Prepared, *, with_protocol: bool) -> CheckReport:
    experiment = prepared.experiment
    ingested, rate, lines = prepared.ingested, prepared.ingested.rate.audio, []
    for number, source in enumerate([experiment.corpus, *experiment.corpus.background]):
        if utterances := [u for u in ingested.manifest if u.corpus == number]:
            counts = [len(own) for own in by_speaker(utterances).values()]
            seconds = [ingested.clips[u.id].samples / rate for u in utterances]
            lines += [
                f"{source.path}: {len(counts):,} speakers, {len(utterances):,} utterances, "
                f"{sum(seconds) / 3600:.2f} hours",
                f"  {min(counts):,} to {max(counts):,} utterances a speaker, of {min(seconds):.1f} "
                f"to {max(seconds):.1f} s (median {median(seconds):.1f} s)",
            ]
    if rates := [
        f"{native:,} Hz ({count:,} files)" for native, count in sorted(ingested.file_rates.items())
    ]:
        lines.append(f"sample rates: {', '.join(rates)}; used at {rate:,} Hz")
    for name, clips in ingested.noises.items():
        length = sum(clip.samples for clip in clips) / rate
        lines.append(
            f"noise {name}: " + (f"{len(clips):,} files, {length:,.0f} s" if clips else "generated")
        )
    if with_protocol and prepared.plan:
        for fold in prepared.plan.repeats[experiment.seed[0]].folds:
            protocol, trials = fold.protocol, fold.protocol.trials
            lines.append(
                f"protocol: {len(trials.models):,} models, {len(trials.tests):,} tests, "
                f"{len(trials):,} trials; {len(protocol.background):,} background and "
                f"{len(protocol.development):,} development utterances"
            )
    if experiment.corpus.skip_bad_files:
        lines += [f"skipped: {file}" for file in ingested.bad_files]
    return CheckReport(lines, prepared.problems)
