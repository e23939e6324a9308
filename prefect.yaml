# The four flows on a process work pool. It needs churnwatch installed, from a checkout or a wheel, and no other file.
#
#   export DO_NOT_TRACK=1 CHURNWATCH_CONFIG=/srv/churn/churnwatch.toml
#   prefect worker start --pool churnwatch --type process
#   prefect deploy --all
#
# docs/operator.md has the whole procedure.
name: churnwatch

# The config's path and zone, and the schedules of flows/schedules.py. Nothing is built.
build:
  - evalcore.flows.schedules.deployment_values:
      id: churnwatch
push: []
pull: []

definitions:
  deployment: &deployment
    name: churnwatch
    parameters:
      config: "{{ churnwatch.config }}"
    work_pool:
      name: churnwatch
      job_variables:
        env:
          DO_NOT_TRACK: "1" # a run's process imports Prefect before churnwatch can set this
  schedule: &schedule
    slug: churnwatch
    timezone: "{{ churnwatch.timezone }}"

deployments:
  # Hourly through each batch date, until the list is released
  - <<: *deployment
    entrypoint: evalcore.flows.weekly.sunday_check
    schedules:
      - <<: *schedule
        cron: "{{ churnwatch.sunday_check }}"

  - <<: *deployment
    entrypoint: evalcore.flows.weekly.daily_evaluation
    schedules:
      - <<: *schedule
        cron: "{{ churnwatch.daily_evaluation }}"

  - <<: *deployment
    entrypoint: evalcore.flows.compare.monthly_comparison
    schedules:
      - <<: *schedule
        cron: "{{ churnwatch.monthly_comparison }}"

  # prefect deployment run manual-backfill/churnwatch -p first=2026-01-04 -p last=2026-06-28
  - <<: *deployment
    entrypoint: evalcore.flows.weekly.manual_backfill
    schedules: []
