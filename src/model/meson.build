sources += files(
  'classify.c',
  'detection_json.c',
  'migrate.c',
  'model.c',
  'read.c',
  'scale.c',
  'session.c',
  'units.c',
  'units_json.c',
  'write.c',
)
