"""Turns the UCI Online Retail invoices into weekly scored batches, a purchase log and a churnwatch config.

    python examples/online_retail.py "Online Retail.xlsx" retail

A customer is active on a Sunday after a purchase in the 90 days before it, and churns by making none in the next 30.
Each batch holds only what was known at its cutoff. The calendar is shifted by whole weeks to end on the latest Sunday.

Data: Daqing Chen, Online Retail, UCI Machine Learning Repository.
"""

import argparse
import os
import shlex
import sys
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from python_calamine import CalamineError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from evalcore.config.file import load_config
from evalcore.errors import ChurnwatchError
from evalcore.store.database import create_store

ZONE = "UTC"  # the shop's clock times are kept as written, which shifted dates and summer time would not allow
ACTIVE = timedelta(days=90)
HORIZON = timedelta(days=30)
COLUMNS = ["InvoiceNo", "StockCode", "Quantity", "InvoiceDate", "UnitPrice", "CustomerID", "Country"]
NUMERIC = ["days_since_purchase", "orders", "orders_last_30_days", "spend", "products"]

CONFIG = f"""\
owner = "retail-retention"
timezone = "{ZONE}"

[batches]
path = "data/scores_{{date}}.csv"
model_version = "model_version"

[features]
numeric = {NUMERIC}
categorical = ["market"]

[labels]
path = "data/purchases.csv"
occurred_at = "purchased_at"
churn_is = "no_event"
horizon_days = {HORIZON.days}
complete_through = {{ file = "data/complete_through.txt" }}

[contact]
cap = 200
threshold = 0.7

[economics]  # assumed: the data says nothing about contact
cost = 10
save_rate = 0.1
value = 200

[scorecard]
slices = ["market", "orders"]
cuts = {{ orders = [2, 4] }}
baseline = "days_since_purchase"
""".replace("'", '"')


def read_purchases(source: Path) -> pd.DataFrame:
    """The invoice lines that have a customer. An invoice that starts with C is a returned order, not a purchase."""
    match source.suffix.lower():
        case ".parquet":
            lines = pd.read_parquet(source, columns=COLUMNS)
        case ".xlsx":
            lines = pd.read_excel(source, usecols=COLUMNS, engine="calamine")
        case _:
            lines = pd.read_csv(source, usecols=COLUMNS, dtype={"InvoiceNo": str, "StockCode": str}, encoding="latin-1")
    lines = lines[lines["CustomerID"].notna() & ~lines["InvoiceNo"].astype(str).str.startswith("C")]
    # The CSV copies of this data set write 12/1/2010 8:26 for its first day, 1 December.
    form = "%m/%d/%Y %H:%M" if "/" in str(lines["InvoiceDate"].max()) else "ISO8601"
    return pd.DataFrame(
        {
            "customer_id": lines["CustomerID"].astype(int),
            "purchased_at": pd.to_datetime(lines["InvoiceDate"], format=form),
            "invoice": pd.factorize(lines["InvoiceNo"].astype(str))[0],
            "product": pd.factorize(lines["StockCode"].astype(str))[0],
            "amount": lines["Quantity"] * lines["UnitPrice"],
            "home": lines["Country"] == "United Kingdom",
        }
    ).sort_values("purchased_at", kind="stable")


def between(purchases: pd.DataFrame, start: datetime, end: datetime) -> pd.DataFrame:
    """The purchases from `start` up to, but not including, `end`."""
    return purchases[(purchases["purchased_at"] >= start) & (purchases["purchased_at"] < end)]


def features_at(purchases: pd.DataFrame, cutoff: datetime) -> pd.DataFrame:
    """A row for each active customer, from the purchases before `cutoff` alone."""
    customers = between(purchases, cutoff - ACTIVE, cutoff).groupby("customer_id")
    lately = between(purchases, cutoff - HORIZON, cutoff).groupby("customer_id")["invoice"].nunique()
    orders = customers["invoice"].nunique()
    return pd.DataFrame(
        {
            "days_since_purchase": (cutoff - customers["purchased_at"].max()).dt.days,
            "orders": orders,
            "orders_last_30_days": lately.reindex(orders.index, fill_value=0),
            "spend": customers["amount"].sum().round(2),
            "products": customers["product"].nunique(),
            "market": customers["home"].last().map({True: "United Kingdom", False: "abroad"}),
        }
    )


def scored_batches(purchases: pd.DataFrame) -> Iterator[tuple[date, pd.DataFrame]]:
    """One model, fitted on the first Sunday by which a label window has closed, scores that and each later one."""
    times = purchases["purchased_at"]
    cutoffs = pd.date_range(times.min().normalize() + ACTIVE, times.max().normalize(), freq="W-SUN")
    scored = [cutoff for cutoff in cutoffs if cutoff >= cutoffs[0] + HORIZON]
    if not scored:
        raise ValueError("it spans too few weeks to train on and then score")
    known = between(purchases, times.min(), scored[0])
    training = features_at(known, cutoffs[0])
    churned = ~training.index.isin(between(known, cutoffs[0], cutoffs[0] + HORIZON)["customer_id"])
    model = make_pipeline(FunctionTransformer(np.arcsinh), StandardScaler(), LogisticRegression())
    model.fit(training[NUMERIC], churned)
    for cutoff in scored:
        batch = features_at(purchases, cutoff)
        scores = model.predict_proba(batch[NUMERIC])[:, 1].round(6)
        yield cutoff.date(), batch.assign(score=scores, model_version="logistic-1")


def write_programme(purchases: pd.DataFrame, folder: Path, today: date) -> list[date]:
    """Writes the batches, the log and the config, and returns the shifted batch dates."""
    batches = dict(scored_batches(purchases))
    shift = timedelta(weeks=(today - max(batches)).days // 7)
    data = folder / "data"
    data.mkdir(parents=True)
    for batch_date, batch in batches.items():
        file = data / f"scores_{batch_date + shift}.csv"
        batch.to_csv(file)
        delivered = datetime.combine(batch_date + shift, time(), ZoneInfo(ZONE)).timestamp()
        os.utime(file, (delivered, delivered))  # churnwatch takes a file's time as its delivery time
    log = purchases[["customer_id", "purchased_at"]].drop_duplicates()
    log["purchased_at"] += shift
    # The data stops part-way through its last day, and nothing can be known of today.
    first_incomplete = min(log["purchased_at"].max().date(), today)
    log[log["purchased_at"] < pd.Timestamp(first_incomplete)].to_csv(data / "purchases.csv", index=False)
    (data / "complete_through.txt").write_text(f"{first_incomplete - timedelta(days=1)}\n", encoding="utf-8")
    (folder / "churnwatch.toml").write_text(CONFIG, encoding="utf-8")
    return [batch_date + shift for batch_date in batches]


def main(arguments: list[str] | None = None) -> None:
    """Runs the command line."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path, help="the Online Retail file, as Parquet, xlsx or CSV")
    parser.add_argument("folder", type=Path, help="a new or empty folder to write to")
    options = parser.parse_args(arguments)
    if options.folder.is_dir() and any(options.folder.iterdir()):
        parser.error(f"{options.folder} is not empty. Name a new folder.")
    try:
        batch_dates = write_programme(
            read_purchases(options.source), options.folder, datetime.now(ZoneInfo(ZONE)).date()
        )
    except OSError as error:
        sys.exit(f"Cannot use {error.filename or options.source}: {error.strerror or error}.")
    except (ValueError, CalamineError) as error:
        sys.exit(f"{options.source} is not the Online Retail file: {str(error).splitlines()[0]}")
    try:
        create_store(load_config(options.folder / "churnwatch.toml"))
    except ChurnwatchError as error:
        sys.exit(f"The files are written, but their store could not be made. {error}")
    print(f"Wrote {len(batch_dates)} weekly batches, {batch_dates[0]} to {batch_dates[-1]}. Next:")
    print(f"  cd {shlex.quote(str(options.folder))}")
    print(f"  churnwatch backfill {batch_dates[0]} {batch_dates[-1] - timedelta(weeks=1)}")
    print("  churnwatch check")


if __name__ == "__main__":
    main()
