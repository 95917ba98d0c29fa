# Libraries write to the log file only; sqdl adds its own handler for the terminal.
version: 1
formatters:
  timed:
    format: "[%(asctime)s][%(name)s][%(levelname)s] %(message)s"
handlers:
  file:
    class: logging.FileHandler
    formatter: timed
    filename: ${hydra.runtime.output_dir}/train.log
    encoding: utf-8
root:
  level: WARNING
  handlers: [file]
loggers:
  sqdl:
    level: DEBUG
disable_existing_loggers: false
