# Merge this into Prometheus's own configuration, and put janitor.rules.yml beside it.

rule_files:
  - janitor.rules.yml

scrape_configs:
  # The JanitorDown alert looks for this job name.
  - job_name: janitor
    scrape_interval: 1m
    static_configs:
      # One per access point. To scrape from another machine, change metrics.listen there.
      - targets: ["127.0.0.1:9817"]
      # And one for each janitor@NAME. With this label, alerts give that instance's commands.
      # - targets: ["127.0.0.1:9818"]
      #   labels: {janitor: NAME}
