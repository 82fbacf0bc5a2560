sources += files(
  'knots.c',
  'refinement.c',
  'registration.c',
)
