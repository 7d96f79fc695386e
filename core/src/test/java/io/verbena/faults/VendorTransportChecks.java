package io.verbena.faults;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Limit;
import io.verbena.transport.Testbed;
import java.io.IOException;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** Every transport under the shim of one vendor's driver. {@code SoftRoceTest} runs it in the rig's guest. */
@ParameterizedClass
@EnumSource(TransportKind.class)
class VendorTransportChecks {
    private static final Duration PEER_TIMEOUT = Duration.ofSeconds(4);

    @Parameter
    TransportKind transport;

    /** TCP is allowed, so that a transport which cannot use the NIC is caught at falling back. */
    private static SimulatedConnection connect(TransportKind transport) throws IOException {
        Testbed bed = new Testbed(Testbed.Kind.RXE)
                .withOptions(options -> options.device(options.build().device() + ",tcp")
                        .connectTimeout(Testbed.PATIENCE)
                        .peerTimeout(PEER_TIMEOUT));
        var connection = new SimulatedConnection(transport, bed, () -> false);
        connection.assertOn("rxe");
        assertThat(connection.nearDevice.limit(Limit.LOCKED_BYTES))
                .isEqualTo(Long.getLong("verbena.lockedBytes", Long.MAX_VALUE));
        return connection;
    }

    @Test
    void itTakesTheNicAndMovesEveryByteAndNoticesThatItsPeerHasGone() throws IOException {
        check(transport);
    }

    static void check(TransportKind transport) throws IOException {
        try (SimulatedConnection connection = connect(transport)) {
            for (int size : new int[] {1, 32, 97, 300, 4096, 4097, 9000, 90_000}) {
                connection.give(connection.near, size);
                connection.give(connection.far, size);
            }
            for (int i = 0; i < 150; i++) connection.give(connection.near, 200);
            connection.deliver();

            connection.far.stopPolling.run();
            connection.far.abort();
            connection.bed.until(() -> connection.near.ends == 1);
            assertThat(connection.near.hasFailed).isTrue();
        }
    }
}
