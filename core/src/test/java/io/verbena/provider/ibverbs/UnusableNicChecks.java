package io.verbena.provider.ibverbs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.RdmaException;
import io.verbena.internal.pool.UnusedNicLog;
import io.verbena.messaging.BlockingEndpoint;
import io.verbena.messaging.BlockingPeer;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Testbed;
import io.verbena.verbs.Device;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Logger;
import org.junit.jupiter.api.Test;

/** A NIC on which Verbena cannot work, under the shim of EFA. {@link SoftRoceTest} runs it in the rig's guest. */
class UnusableNicChecks {
    private final String reason = "it has no RC queue pairs";

    @Test
    void openingItSaysExactlyWhy() {
        assertThatThrownBy(() -> Device.open("rxe0"))
                .isInstanceOfSatisfying(
                        RdmaException.class,
                        failure -> assertThat(failure.kind()).isEqualTo(RdmaException.Kind.UNSUPPORTED))
                .hasMessageContainingAll(reason, "tcp");
    }

    @Test
    void autoWarnsAndThePathSaysWhy() throws InterruptedException {
        Logger logger = Logger.getLogger(UnusedNicLog.class.getName());
        List<String> warnings = new CopyOnWriteArrayList<>();
        logger.setFilter(record -> warnings.add(record.getMessage()));
        ContextOptions.Builder options = Testbed.options().connectTimeout(Testbed.PATIENCE);
        try (Context auto = Context.open(options.build());
                Context tcp = Context.open(options.device("tcp").build())) {
            BlockingPeer peer = BlockingEndpoint.open(auto)
                    .connect("127.0.0.1", BlockingEndpoint.open(tcp).listen(0).getPort());

            assertThat(peer.path().device()).isEqualTo("tcp");
            assertThat(peer.path().passedOver()).anyMatch(line -> line.startsWith("rxe0: ") && line.contains(reason));
            assertThat(warnings).as("one for each NIC").hasSize(2).allMatch(warning -> warning.contains(reason));
        } finally {
            logger.setFilter(null);
        }
    }
}
