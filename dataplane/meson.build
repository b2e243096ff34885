cc = meson.get_compiler('c')
if cc.get_id() == 'gcc' and cc.version().version_compare('<16')
  error('Weir needs GCC 16 or later as `cc`, and this is ' + cc.version())
endif
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DALLOW_EXPERIMENTAL_API',
  '-fno-strict-aliasing',
  '-mprfchw', # or a prefetch for writing gets a shared copy, and the write still waits for the other core
  '-Wno-unused-parameter',
  '-Wno-missing-field-initializers',
  '-Wshadow',
  language: 'c',
)
# GCC clears a struct of a hundred bytes with `rep stos`, which takes some thirty cycles to start.
if get_option('optimization') == '3'
  add_project_arguments(cc.get_supported_arguments('-mstringop-strategy=libcall'), language: 'c')
endif

dpdk = dependency('libdpdk', version: '>=22.11', include_type: 'system')
glib = dependency('glib-2.0', version: '>=2.74', include_type: 'system')
libraries = [
  dpdk,
  glib,
  dependency('gio-2.0', include_type: 'system'),
  dependency('jansson', include_type: 'system'),
  dependency('libhs', include_type: 'system'),
  dependency('libcrypto', version: '>=3.0', include_type: 'system'),
  dependency('libpcap', include_type: 'system'),
  dependency('libpcre2-8', include_type: 'system'),
  dependency('numa', include_type: 'system'),
  dependency('zlib', include_type: 'system'),
  dependency('threads'),
  cc.find_library('IPSec_MB'),
  cc.find_library('m'),
]

# Sources are found, not listed, so that a new element is one new file.
list_sources = [find_program('find'), '.', '-name', '*.c', '-printf', '%P\n']
sources = []
test_sources = []
fuzz_sources = []
foreach path : run_command(list_sources, check: true).stdout().split()
  if path.startswith('tests/')
    test_sources += path.endswith('_test.c') ? [path] : []
  elif path.startswith('fuzz/')
    fuzz_sources += path.endswith('_fuzz.c') ? [path] : []
  elif path != 'main.c' and not path.startswith('replay/')
    sources += path
  endif
endforeach

# Kernels are compiled again at load time, against the same headers.
include_flags = []
foreach flag : run_command('pkg-config', '--cflags', 'libdpdk', 'glib-2.0', 'jansson', check: true).stdout().split()
  include_flags += flag.startswith('-m') ? [] : [flag]
endforeach
build_info = configuration_data()
build_info.set_quoted('WEIR_VERSION', meson.project_version())
build_info.set_quoted('WEIR_INCLUDE_FLAGS', ' '.join(include_flags))
configure_file(output: 'build_info.h', configuration: build_info)

# Not for a shared library, where no public function could be inlined.
core = static_library('weir', sources, dependencies: libraries, pic: false)
# Elements register themselves from constructors, which nothing refers to.
weir = declare_dependency(link_whole: core, dependencies: libraries, include_directories: '.')

if get_option('fuzz')
  foreach path : fuzz_sources
    executable(import('fs').stem(path), path, 'fuzz/rig.c', dependencies: weir, link_args: '-fsanitize=fuzzer')
  endforeach
  subdir_done()
endif

executable('weir-dp', 'main.c', dependencies: weir, export_dynamic: true, install: true)

# A wheel's data folder is the environment's root, and not its share/.
shared_files = get_option('datadir') / (get_option('python_package') ? 'share/weir' : 'weir')

subdir('replay')

# Fusion compiles kernels from these at load time, and plug-ins build against the headers.
install_subdir(
  '.',
  install_dir: shared_files / 'dataplane',
  strip_directory: true,
  exclude_directories: ['fuzz', 'tests'],
)

if get_option('tests')
  cmocka = dependency('cmocka')
  foreach path : test_sources
    name = import('fs').stem(path)
    test(name, executable(name, path, dependencies: [weir, cmocka], export_dynamic: true), timeout: 300)
  endforeach
endif
