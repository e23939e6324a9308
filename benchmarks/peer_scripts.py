"""What a user of each peer would write. It runs in the peer's own environment, and prints its last line as seconds.

peer_scripts.py JOB FOLDER FILE...
"""

import sys
import time
from pathlib import Path

import pandas as pd

CATEGORICAL = ["plan", "channel", "region", "city"]


def read(path):
    return pd.read_parquet(path) if path.endswith(".parquet") else pd.read_csv(path)


def monitored(frame):
    return [name for name in frame if name not in ("customer_id", "churned", "listed", "week")]


def labelled(paths, folder):
    """Each week's batch with its 30-day labels, one at a time."""
    events = read(str(next(Path(folder).glob("cancellations.*"))))
    events["occurred_at"] = pd.to_datetime(events["occurred_at"])
    for path in paths:
        frame, batch_date = read(path), pd.Timestamp(Path(path).stem[-10:])
        gone = events["customer_id"][
            events["occurred_at"].between(batch_date, batch_date + pd.Timedelta(days=30), "left")
        ]
        churned = frame["customer_id"].astype(object).isin(set(gone))
        yield frame.assign(churned=churned.astype(int), listed=(frame["score"] >= 0.25).astype(int), week=batch_date)


def evidently_report(reference, current, *, classification=False):
    from evidently import BinaryClassification, DataDefinition, Dataset, Report
    from evidently.presets import ClassificationPreset, DataDriftPreset

    columns = monitored(current)
    task = [BinaryClassification(target="churned", prediction_probas="score")] if classification else None
    numeric = [name for name in columns if name not in CATEGORICAL]
    definition = DataDefinition(numerical_columns=numeric, categorical_columns=CATEGORICAL, classification=task)
    presets = [DataDriftPreset(columns=columns, method="psi")] + ([ClassificationPreset()] if classification else [])
    return Report(presets).run(*(Dataset.from_pandas(each, definition) for each in (current, reference)))


def nannyml_drift(reference, **chunking):
    import nannyml

    return nannyml.UnivariateDriftCalculator(
        monitored(reference),
        treat_as_categorical=CATEGORICAL,
        continuous_methods=["jensen_shannon"],
        categorical_methods=["jensen_shannon"],
        **chunking,
    ).fit(reference)


def main(job, folder, *paths):
    """The in-memory jobs time only the calculation. The others are timed from outside, whole."""
    start = time.perf_counter()
    if job in ("evidently-memory", "evidently-check"):
        import evidently.presets

        frames = [read(path) for path in paths]
        start = time.perf_counter()
        report = evidently_report(*frames)
        if job == "evidently-check":
            report.save_html(f"{folder}/evidently.html")
    elif job in ("nannyml-memory", "nannyml-check"):
        reference, current = map(read, paths)
        fitted = nannyml_drift(reference, chunk_number=1)
        start = time.perf_counter()
        result = fitted.calculate(current)
        if job == "nannyml-check":
            result.to_df().to_html(f"{folder}/nannyml.html")  # its charts would take far longer
    elif job == "evidently-backfill":
        import evidently.presets  # noqa: F401

        frames = labelled(paths, folder)
        reference = next(frames)
        start = time.perf_counter()
        for frame in frames:
            evidently_report(reference, frame, classification=True).save_html(f"{folder}/evidently.html")
    elif job == "nannyml-backfill":
        import nannyml

        frames, chunking = list(labelled(paths, folder)), {"chunk_size": len(read(paths[0]))}
        reference, analysis = (pd.concat(part, ignore_index=True) for part in (frames[:4], frames[4:]))
        nannyml.PerformanceCalculator(
            metrics=["roc_auc", "average_precision", "precision", "recall", "f1"],
            y_true="churned",
            y_pred="listed",
            y_pred_proba="score",
            problem_type="classification_binary",
            **chunking,
        ).fit(reference).calculate(analysis)
        nannyml_drift(reference, **chunking).calculate(analysis)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
