sources += files(
  'classify.c',
  'detection_json.c',
  'model.c',
  'read.c',
  'scale.c',
  'units.c',
  'write.c',
)
