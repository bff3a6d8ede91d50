# An example scrape job. Beside it, save a key: rainfront keys create prometheus --scope read

global:
  scrape_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: rainfront
    authorization:
      credentials_file: rainfront.key
    static_configs:
      - targets: ["127.0.0.1:8000"]
