libtoolkit_a_SOURCES += \
	diag/connect.c diag/connect.h \
	diag/counters.h diag/flow_control.c diag/flow_control.h diag/host/check_counters.c \
	diag/host/ports.c diag/pair/judge/counters.c \
	diag/bottleneck.c diag/check.c diag/check.h diag/counters.c diag/facts.c diag/facts.h \
	diag/host/check_drivers.c diag/host/check_hardware.c diag/host/check_libfabric.c \
	diag/host/check_network.c diag/host/check_port.c diag/host/checks.h diag/host/gather_child.c \
	diag/host/gather_child.h diag/host/host.c diag/host/host.h diag/host/judge.c diag/host/judge.h \
	diag/host/loopback_test.c diag/host/loopback_test.h diag/pair/client/attempt.c \
	diag/pair/client/attempt.h diag/pair/client/narrow_down.c diag/pair/client/network.c \
	diag/pair/client/operations.c \
	diag/pair/client/run_tests.c diag/pair/client/workers.c diag/pair/client/workers.h \
	diag/pair/jobs.h diag/pair/judge/adapter.c \
	diag/pair/judge/byte_order_causes.c diag/pair/judge/causes.c \
	diag/pair/judge/hosts.c diag/pair/judge/judge.c diag/pair/judge/judge.h \
	diag/pair/judge/network_causes.c diag/pair/judge/phrases.c diag/pair/judge/print.c \
	diag/pair/pair.c diag/pair/pair.h diag/pair/protocol.c diag/pair/protocol.h \
	diag/pair/representation.c diag/pair/representation.h diag/pair/worker/connect.c \
	diag/pair/worker/echo.c \
	diag/pair/worker/host.c diag/pair/worker/progress.c diag/pair/worker/raw_ops.c \
	diag/pair/worker/replicate.c diag/pair/worker/worker.c diag/pair/worker/worker.h diag/print.c \
	diag/rates.c diag/rates.h
