python.install_sources('_spikesieve_command.py')
python.install_sources(
  'spikesieve/__init__.py',
  'spikesieve/_call.py',
  'spikesieve/_curate.py',
  'spikesieve/_errors.py',
  'spikesieve/_knn.py',
  'spikesieve/_library.py',
  'spikesieve/_register.py',
  'spikesieve/_result.py',
  'spikesieve/_settings.py',
  'spikesieve/_sort.py',
  'spikesieve/_sorter.py',
  'spikesieve/_sorting.py',
  'spikesieve/_spikeinterface.py',
  'spikesieve/py.typed',
  subdir: 'spikesieve',
)
