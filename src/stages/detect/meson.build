sources += files(
  'detector.c',
  'wiring.c',
)
