sources += files(
  'apply.c',
  'fit.c',
  'json.c',
  'model.c',
  'model_file.c',
  'result.c',
  'result_files.c',
  'sort.c',
)
