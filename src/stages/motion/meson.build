sources += files(
  'refinement.c',
  'registration.c',
)
