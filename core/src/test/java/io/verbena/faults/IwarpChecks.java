package io.verbena.faults;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Fabric;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import java.io.IOException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The transports under the shim of iWARP, which takes no immediate and no SEND without a receive. {@code SoftRoceTest} runs it in the rig's guest. */
class IwarpChecks {
    /** TCP is allowed, so that a transport which cannot use the NIC is caught at falling back. */
    @ParameterizedTest
    @EnumSource(names = {"MESSAGING", "STREAM"})
    void itTakesTheNicAndMovesEveryByteAndNoticesThatItsPeerHasGone(TransportKind transport) throws IOException {
        VendorTransportChecks.check(transport);
    }

    @Test
    void connectingByAddressSaysWhatToUse() {
        try (Device device = Device.open("rxe0")) {
            RcQueuePair pair =
                    device.newDomain().newRcQueuePair(device.newCompletionQueue(256), QueuePairOptions.defaults());

            assertThat(device.defaultPath().gid().fabric()).isEqualTo(Fabric.IWARP);
            assertThatThrownBy(() -> pair.connect(pair.address()))
                    .hasMessageContainingAll("iWARP", "ConnectionManager");
        }
    }
}
