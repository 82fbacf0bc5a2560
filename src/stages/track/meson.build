sources += files(
  'posterior.c',
  'shift.c',
  'track.c',
  'waveform.c',
)
