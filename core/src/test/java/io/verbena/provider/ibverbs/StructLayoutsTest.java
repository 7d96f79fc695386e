package io.verbena.provider.ibverbs;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Access;
import io.verbena.base.EventType;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairType;
import io.verbena.base.Status;
import io.verbena.provider.ibverbs.StructLayouts.C;
import io.verbena.provider.spi.AccessFlags;
import io.verbena.provider.spi.WorkCompletion;
import io.verbena.provider.spi.WorkOpcodes;
import io.verbena.provider.spi.WorkRequest;
import io.verbena.testing.ChildProcess;
import java.lang.reflect.Field;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Has a C compiler confirm every size, offset and number against the installed header. */
@Tag("system")
class StructLayoutsTest {
    private final List<String> claims = new ArrayList<>();

    @TempDir
    Path folder;

    @ParameterizedTest
    @CsvSource({"x86_64-linux-gnu-gcc, 0", "aarch64-linux-gnu-gcc, 8"})
    void theCompilerAgrees(String compiler, long mutexGrowth) throws Exception {
        for (Class<?> layouts : List.of(StructLayouts.class, RdmacmLayouts.class)) {
            for (Class<?> struct : layouts.getDeclaredClasses()) {
                if (!struct.isAnnotation()) claimLayout(struct, mutexGrowth);
            }
        }
        claimConnectionManagerNumbers();
        claimNumbers();
        Path source = Files.writeString(
                folder.resolve("abi.c"),
                "#include <stddef.h>\n#include <infiniband/verbs.h>\n#include <rdma/rdma_cma.h>\n"
                        + String.join("\n", claims));

        try (ChildProcess gcc = ChildProcess.start(
                List.of(compiler, "-fsyntax-only", "-idirafter", "/usr/include", source.toString()))) {
            gcc.awaitSuccess();
        }
        assertThat(claims).hasSizeGreaterThan(180);
    }

    private void claimLayout(Class<?> struct, long mutexGrowth) throws IllegalAccessException {
        String type = "struct " + struct.getAnnotation(C.class).value();
        for (Field field : struct.getDeclaredFields()) {
            C member = field.getAnnotation(C.class);
            long value = field.getLong(null)
                    + (member != null && member.followsMutex() ? mutexGrowth - StructLayouts.MUTEX_GROWTH : 0);
            // Later headers extend this struct, and the library is told its size.
            if (member == null && struct == StructLayouts.DeviceAttributes.class)
                claim("sizeof(" + type + ") >= " + value, 1);
            else if (member == null) claim("sizeof(" + type + ")", value);
            // This struct grows at its front, so only distances from its end are fixed.
            else if (struct == StructLayouts.ExtendedContext.class)
                claim(
                        "offsetof(%s, context) - offsetof(%s, %s)".formatted(type, type, member.value()),
                        StructLayouts.ExtendedContext.CONTEXT - value);
            else claim("offsetof(%s, %s)".formatted(type, member.value()), value);
        }
    }

    private void claimNumbers() {
        Stream.of(Status.values())
                .filter(status -> status != Status.UNKNOWN)
                .forEach(status -> claim("IBV_WC_" + status, status.code()));
        Stream.of(Access.values()).forEach(access -> claim("IBV_ACCESS_" + access, AccessFlags.of(access)));
        Stream.of(QueuePairType.values()).forEach(type -> claim("IBV_QPT_" + type, IbverbsQueuePair.typeCode(type)));
        List<EventType> events = IbverbsEventSource.AsyncEvents.TYPES;
        events.stream()
                .filter(type -> type != EventType.UNKNOWN)
                .forEach(type -> claim("IBV_EVENT_" + type, events.indexOf(type)));
        claimAll(
                "IBV_WR_",
                "RDMA_WRITE RDMA_WRITE_WITH_IMM SEND SEND_WITH_IMM RDMA_READ ATOMIC_CMP_AND_SWP ATOMIC_FETCH_AND_ADD LOCAL_INV BIND_MW SEND_WITH_INV",
                WorkOpcodes.WRITE,
                WorkOpcodes.WRITE_WITH_IMMEDIATE,
                WorkOpcodes.SEND,
                WorkOpcodes.SEND_WITH_IMMEDIATE,
                WorkOpcodes.READ,
                WorkOpcodes.COMPARE_AND_SWAP,
                WorkOpcodes.FETCH_AND_ADD,
                WorkOpcodes.INVALIDATE_WINDOW,
                WorkOpcodes.BIND_WINDOW,
                WorkOpcodes.SEND_WITH_INVALIDATE);
        claimAll(
                "IBV_SEND_",
                "FENCE SIGNALED SOLICITED INLINE",
                WorkRequest.FENCE,
                WorkRequest.SIGNALED,
                WorkRequest.SOLICITED,
                WorkRequest.INLINE);
        claimAll(
                "IBV_WC_",
                "GRH WITH_IMM RECV_RDMA_WITH_IMM",
                WorkCompletion.GLOBAL_ROUTE_HEADER,
                WorkCompletion.IMMEDIATE,
                IbverbsCompletionQueue.RECEIVE_BY_WRITE);
        claimAll(
                "IBV_QP_",
                "PORT PKEY_INDEX QKEY ACCESS_FLAGS AV PATH_MTU DEST_QPN RQ_PSN SQ_PSN MAX_DEST_RD_ATOMIC MAX_QP_RD_ATOMIC MIN_RNR_TIMER TIMEOUT RETRY_CNT RNR_RETRY",
                Stream.of(QueuePairAttributes.Name.values())
                        .mapToInt(AttributeCodec::bitOf)
                        .toArray());
        claim("IBV_WC_WITH_INV", WorkCompletion.INVALIDATED);
        claim("IBV_MW_TYPE_2", IbverbsDomain.WINDOW_TYPE_2);
        claim("IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B", IbverbsDevice.TYPE_2_WINDOWS);
        claim("IBV_QPF_GRH_REQUIRED", PortQueries.GRH_REQUIRED);
        claim("IBV_TRANSPORT_IWARP", IbverbsDevice.IWARP_TRANSPORT);
        claim("IBV_WC_EX_WITH_COMPLETION_TIMESTAMP", ExtendedCompletionQueue.TIMESTAMP_FIELD);
        claim("IBV_WC_STANDARD_FLAGS & ~IBV_WC_EX_WITH_DLID_PATH_BITS", ExtendedCompletionQueue.STANDARD_FIELDS);
    }

    @SuppressWarnings("EnumOrdinal")
    private void claimConnectionManagerNumbers() {
        Stream.of(RdmacmManager.EventType.values()).forEach(type -> claim("RDMA_CM_EVENT_" + type, type.ordinal()));
        claimAll(
                "RDMA_OPTION_",
                "ID ID_TOS ID_REUSEADDR ID_ACK_TIMEOUT",
                0,
                RdmacmId.TRAFFIC_CLASS_OPTION,
                RdmacmId.REUSE_ADDRESS_OPTION,
                RdmacmId.ACK_TIMEOUT_OPTION);
        claimAll("AF_", "INET INET6", RdmacmId.AF_INET, RdmacmId.AF_INET6);
        claim("RDMA_PS_TCP", RdmacmId.RC_PORT_SPACE);
        claim("IBV_EVENT_COMM_EST", RdmacmId.COMMUNICATION_ESTABLISHED);
    }

    private void claimAll(String prefix, String names, int... values) {
        String[] words = names.split(" ", -1);
        assertThat(words).hasSameSizeAs(values);
        for (int i = 0; i < words.length; i++) claim(prefix + words[i], values[i]);
    }

    private void claim(String expression, long value) {
        claims.add("_Static_assert((%s) == %d, \"%s is not %d\");".formatted(expression, value, expression, value));
    }
}
