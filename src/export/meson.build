sources += files(
  'klusters.c',
  'neuralynx.c',
  'phy.c',
  'phy_params.c',
  'tint.c',
  'wave_clus.c',
  'writer.c',
)
