sources += files(
  'centre_error.c',
  'record.c',
  'supply.c',
  'sweep.c',
  'table.c',
  'trial.c',
)
