"""View models, charts and the Evidently drill-down."""
