sources += files(
  'classify.c',
  'detection_json.c',
  'model.c',
  'read.c',
  'scale.c',
  'write.c',
)
