sources += files(
  'address.c',
  'connection.c',
  'intan.c',
  'open_ephys.c',
  'rig.c',
  'spikeglx.c',
  'zmq.c',
)
