from Cython.Build import cythonize
from setuptools import Extension, setup

import batchmill as bm

extension = Extension("ticks", ["ticks.pyx"], include_dirs=[bm.get_include()])
setup(ext_modules=cythonize([extension], include_path=[bm.get_include()], build_dir="build"))
