sources += files(
  'algebra.c',
  'error.c',
  'matrix.c',
  'memory.c',
  'observer.c',
  'random.c',
  'rows.c',
)
