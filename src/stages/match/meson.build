sources += files(
  'matcher.c',
  'overlaps.c',
)
