import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.metrics import roc_auc_score

from evalcore.errors import Refused, UsageError
from evalcore.jobs.analyses.compare import compare
from evalcore.jobs.analyses.export_model import export_model, require_exportable
from evalcore.rules.records.journal import Approval
from evalcore.rules.schedule import WEEK
from tests.support.comparing import QUICK, weak_champion, with_history


@pytest.mark.parametrize("model", ["logistic", "boosting"])
def test_the_winner_loads_without_churnwatch_and_scores_a_raw_file(team, model):
    with_history(team, settings=QUICK.replace("logistic", model), change=weak_champion)
    found = compare(team.programme, team.at())
    exported = export_model(team.programme, team.at(), found, team.folder / "model.skops")
    assert all(name.startswith(("sklearn.", "numpy.")) for name in exported.trusted)
    bundle = skops.io.load(exported.path, trusted=list(exported.trusted))
    manifest = bundle["manifest"]
    assert (manifest["challenger"], manifest["verdict"], manifest["comparison"]) == (model, "better", found.id)
    assert manifest["train_batches"][-1]["batch_date"] == str(team.sunday - 5 * WEEK)
    assert manifest["description"] == {"logistic": "logistic regression", "boosting": "gradient-boosted trees"}[model]
    assert 0.1 < bundle["threshold"] == manifest["threshold"] < 0.6
    team.deliver()
    frame = pd.read_csv(team.folder / f"data/scores_{team.sunday}.csv")
    frame.loc[0, ["plan", "region", "login_days"]] = ["never seen", np.nan, np.nan]
    scores, risk = bundle["model"].predict_proba(frame)[:, 1], team.base.true_risk()
    assert roc_auc_score(risk > 0.1, scores) > 0.9
    assert scores.mean() == pytest.approx(risk.mean(), rel=0.3)
    assert not team.history().entries(Approval)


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
