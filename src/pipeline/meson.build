sources += files(
  'apply.c',
  'assess.c',
  'fit.c',
  'json.c',
  'labeller.c',
  'model.c',
  'model_file.c',
  'resolve.c',
  'result.c',
  'result_files.c',
  'sort.c',
  'waveform_axes.c',
)
