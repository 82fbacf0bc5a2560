sources += files(
  'detector.c',
  'overlaps.c',
  'residual.c',
  'wiring.c',
)
