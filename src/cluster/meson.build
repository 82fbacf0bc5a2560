sources += files(
  'cluster.c',
  'em.c',
  'kmeans.c',
  'mixture.c',
  'seeding.c',
)
