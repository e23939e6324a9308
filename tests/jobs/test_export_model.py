from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.metrics import roc_auc_score

from evalcore.digest import digest
from evalcore.errors import Refused, UsageError
from evalcore.exported_model import ReadBatch
from evalcore.jobs.analyses.compare import compare
from evalcore.jobs.analyses.export_model import export_model, require_exportable
from evalcore.rules.batch import customer_keys
from evalcore.rules.records.journal import Approval
from evalcore.rules.schedule import WEEK
from tests.support.comparing import QUICK, weak_champion, with_history


@pytest.mark.parametrize("model", ["logistic", "boosting"])
def test_the_winner_loads_as_documented_and_scores_a_raw_file(team, model):
    with_history(team, settings=QUICK.replace("logistic", model), change=weak_champion)
    found = compare(team.programme, team.at())
    exported = export_model(team.programme, team.at(), found, team.folder / "model.skops")
    foreign = [name for name in exported.trusted if not name.startswith(("sklearn.", "numpy."))]
    assert foreign == ["evalcore.exported_model.ReadBatch"]
    bundle = skops.io.load(exported.path, trusted=list(exported.trusted))
    manifest = bundle["manifest"]
    assert (manifest["challenger"], manifest["verdict"], manifest["comparison"]) == (model, "better", found.id)
    assert manifest["train_batches"][-1]["batch_date"] == str(team.sunday - 5 * WEEK)
    assert manifest["description"] == {"logistic": "logistic regression", "boosting": "gradient-boosted trees"}[model]
    assert 0.1 < bundle["threshold"] == manifest["threshold"] < 0.6
    team.deliver()
    as_text = dict.fromkeys(manifest["categorical"], str)
    frame = pd.read_csv(team.folder / f"data/scores_{team.sunday}.csv", dtype=as_text)
    frame.loc[0, ["plan", "region", "login_days"]] = ["never seen", np.nan, np.nan]
    scores, risk = bundle["model"].predict_proba(frame)[:, 1], team.base.true_risk()
    assert roc_auc_score(risk > 0.1, scores) > 0.9
    assert scores.mean() == pytest.approx(risk.mean(), rel=0.3)
    assert not team.history().entries(Approval)


def untidy(frame):
    """Adds columns that a model can learn from, in forms that pandas and a batch's reader read differently."""
    risky, number = frame["score"] > 0.1, frame["customer_id"].str[1:].astype(int)
    some_blank = number % 7 != 0
    return weak_champion(frame).assign(
        autopay=~risky,
        paperless=(~risky).astype(object).where(some_blank),
        tier=(risky + number % 2).astype(int),
        band=(1.5 * risky + 1).where(some_blank),
        area=np.where(risky, "NA", np.where(number % 2, "EU", "None")),
        branch=np.where(risky, "007", "012"),
        channel=np.where(risky, " web ", np.where(number % 2, "web\xa0", "shop")),
        promo=np.where(some_blank, np.where(risky, "Yes", "no"), ""),
        late=risky,
        spend=np.where(risky, "$1,200.50", " 80 "),
    )


@pytest.mark.parametrize("model", ["logistic", "boosting"])
def test_an_export_gives_a_raw_batch_exactly_the_scores_that_were_compared(team, model):
    team.edit("categorical = [", 'categorical = ["autopay", "paperless", "tier", "band", "area", "branch", "channel", ')
    team.edit("numeric = [", 'numeric = ["promo", "late", "spend", ')
    with_history(team, 11, QUICK.replace("logistic", model).replace("folds = 3", "folds = 1"), untidy)
    found = compare(team.programme, team.at())
    (fold,), (score,) = found.result.folds, found.result.challengers[model].folds
    as_at_the_fold = replace(found, result=replace(found.result, at=fold.origin))
    exported = export_model(team.programme, team.at(), as_at_the_fold, team.folder / "model.skops", model)
    loaded = skops.io.load(exported.path, trusted=list(exported.trusted))["model"]

    path = team.folder / f"data/scores_{fold.test}.csv"
    plain = pd.read_csv(path)
    assert (plain.autopay.dtype, plain.branch.dtype, plain.band.dtype) == (bool, int, float)
    plain.astype({"tier": "category", "channel": "category"}).to_parquet(team.folder / "batch.parquet")
    readings = [
        plain,
        pd.read_csv(path, dtype=dict.fromkeys(exported.manifest.categorical, str)),
        pd.read_csv(path, dtype=str, keep_default_na=False),
        pd.read_csv(path, dtype_backend="numpy_nullable"),
        pd.read_csv(path, dtype_backend="pyarrow"),
        pd.read_parquet(team.folder / "batch.parquet"),
        plain.astype(object).iloc[:, ::-1].assign(extra=1).rename(columns={"login_days": "Login Days"}),
    ]
    in_key_order = np.argsort(customer_keys(plain["customer_id"].tolist()))
    for frame in readings:
        scores = np.ascontiguousarray(loaded.predict_proba(frame.iloc[in_key_order])[:, 1])
        assert digest(scores.data) == score.predictions_digest
    assert loaded.predict_proba(plain.iloc[[5]]) == pytest.approx(loaded.predict_proba(plain)[[5]])


def test_an_export_reads_the_configs_decimal_mark_and_tells_of_what_it_cannot_read():
    reader = ReadBatch(("fee",), (), decimal=",")
    with pytest.warns(UserWarning, match="'fee'.*row 4"):
        fees = reader.transform(pd.DataFrame({"fee": ["1.200,5", 2.5, None, "ten"]}))["fee"]
    np.testing.assert_array_equal(fees, [1200.5, 2.5, np.nan, np.nan])
    with pytest.raises(ValueError, match="no column 'fee'"):
        reader.transform(pd.DataFrame({"cost": [1]}))


def test_a_comparison_of_other_features_than_todays_exports_nothing(team):
    found = compare(with_history(team, 10, change=weak_champion).programme, team.at())
    team.edit("numeric = [", 'numeric = ["never_compared", ')
    with pytest.raises(Refused, match="compare` again"):
        export_model(team.programme, team.at(), found, team.folder / "model.skops", "logistic")


def test_with_no_winner_a_person_must_name_the_challenger(team):
    found, path = compare(with_history(team).programme, team.at()), team.folder / "model.skops"
    with pytest.raises(Refused, match="--challenger NAME"):
        export_model(team.programme, team.at(), found, path)
    assert not path.exists()
    assert export_model(team.programme, team.at(), found, path, "logistic").manifest.verdict != "better"


@pytest.mark.parametrize(
    ("name", "challenger", "message"),
    [
        ("model.pkl", None, r"ends in \.skops"),
        ("deployed.skops", None, "that file exists"),
        ("absent/model.skops", None, "no folder"),
        ("model.skops", "forest", "logistic, boosting"),
    ],
)
def test_an_export_that_cannot_work_is_refused_up_front(team, name, challenger, message):
    (team.folder / "deployed.skops").touch()
    with pytest.raises(UsageError, match=message):
        require_exportable(team.config, team.folder / name, challenger)
