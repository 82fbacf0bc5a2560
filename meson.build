project(
  'spikesieve',
  'c',
  version: '0.1.0',
  meson_version: '>=1.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=release'],
)

compiler = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DSIEVE_VERSION="@0@"'.format(meson.project_version()),
  '-fno-math-errno',
  '-Wshadow',
  '-Wvla',
  language: 'c',
)

# All that is missing is named at once, by its package on Debian and Ubuntu.
found = {}
missing = []
foreach name, package : {
  'hdf5': 'libhdf5-dev',
  'jansson': 'libjansson-dev',
  'lapacke': 'liblapacke-dev',
  'libconfig': 'libconfig-dev',
  'libxml-2.0': 'libxml2-dev',
  'matio': 'libmatio-dev',
  'openblas': 'libopenblas-dev',
  'zlib': 'zlib1g-dev',
}
  found += {name: dependency(name, method: 'pkg-config', required: false)}
  missing += found[name].found() ? [] : package
endforeach
csv = compiler.find_library('csv', has_headers: 'csv.h', required: false) # it has no .pc file
missing += csv.found() ? [] : 'libcsv-dev'
if missing.length() > 0
  error('C libraries are missing. On Debian or Ubuntu: sudo apt install pkg-config', ' '.join(missing))
endif

includes = include_directories('src')
libraries = [
  compiler.find_library('m'),
  csv,
  dependency('dl'),
  found['jansson'],
  found['openblas'],
  found['lapacke'],
  found['libconfig'],
  found['libxml-2.0'].as_system(),
  found['hdf5'].partial_dependency(compile_args: true).as_system(),
  found['matio'].partial_dependency(compile_args: true),
  dependency('openmp'),
  dependency('threads'),
  found['zlib'],
]

# A wheel keeps all its binaries in the package's folder, and cannot hold a library's links.
system_module_directory = get_option('libdir') / 'spikesieve'
if get_option('wheel')
  python = import('python').find_installation(pure: false)
  module_directory = python.get_install_dir() / 'spikesieve'
  program_place = {'install_dir': module_directory}
  library_place = {'install_dir': module_directory}
else
  module_directory = system_module_directory
  program_place = {}
  library_place = {'version': meson.project_version()}
endif

# For the loops that would be too slow to test in a build without optimisation.
some_optimization = get_option('optimization') == '0' ? ['optimization=1'] : []

subdir('src')

# Declared here so that they lie at the top of the build folder.
program = executable(
  'spikesieve',
  program_sources,
  dependencies: core_dependency,
  install: true,
  kwargs: program_place,
)
shared_library(
  'spikesieve',
  link_whole: core,
  dependencies: libraries,
  link_args: '-Wl,--version-script=' + (meson.current_source_dir() / 'src/exports.map'),
  link_depends: 'src/exports.map',
  install: true,
  kwargs: library_place,
)

subdir('cuda')
subdir('tests')

if get_option('wheel')
  subdir('src/python')
  subdir_done()
endif

install_headers('src/spikesieve.h')
install_man('docs/man/spikesieve.1')
# By name and not by target, so that users need none of the libraries' own development files.
import('pkgconfig').generate(
  name: 'spikesieve',
  description: 'Automatic spike sorting',
  libraries: ['-L${libdir}', '-lspikesieve'],
)

# The experiments find their data by relative paths, and their comments show commands.
shared_files = get_option('datadir') / 'spikesieve'
foreach folder : ['data', 'docs/examples', 'prm']
  install_subdir(folder, install_dir: shared_files)
endforeach
meson.add_install_script(
  'sh',
  '-c',
  'sed -i "s|build/spikesieve|spikesieve|g" "$DESTDIR$0"/prm/*.prm "$DESTDIR$0"/data/README.md',
  get_option('prefix') / shared_files,
)
