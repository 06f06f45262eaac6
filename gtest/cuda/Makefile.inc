# GPU memory in every operation. It runs on the mock driver here, and on a real one in ci/gpu.
if HAVE_CUDA
if HAVE_SIMTOPO
check_LTLIBRARIES += gtest/cuda/libmpi_like.la
gtest_cuda_libmpi_like_la_SOURCES = gtest/cuda/mpi_like.c gtest/cuda/mpi_like.h
gtest_cuda_libmpi_like_la_LIBADD = $(CUMOCK_LIBS)
gtest_cuda_libmpi_like_la_LDFLAGS = -rpath $(libdir)

check_PROGRAMS += gtest/cuda/test_cuda
TESTS += gtest/cuda/test_cuda
gtest_cuda_test_cuda_SOURCES = \
	gtest/api/operations.cc gtest/cuda/absent.c \
	gtest/cuda/buffer.cc gtest/cuda/buffer.h gtest/cuda/fixture.cc \
	gtest/cuda/fixture.h gtest/cuda/test_direct.cc gtest/cuda/test_misuse.cc \
	gtest/cuda/test_processes.cc gtest/cuda/test_protocols.cc
gtest_cuda_test_cuda_LDADD = gtest/cuda/libmpi_like.la $(SIMTOPO_LIBS) $(UCP_TEST_LIBS) $(CUMOCK_LIBS) -ldl
gtest_cuda_test_cuda_LDFLAGS = $(UCP_TEST_LINK_FLAGS)
endif
endif
