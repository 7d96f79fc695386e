package io.verbena.bench;

import io.aeron.Aeron;
import io.aeron.CommonContext;
import io.aeron.ExclusivePublication;
import io.aeron.Image;
import io.aeron.ImageFragmentAssembler;
import io.aeron.Publication;
import io.aeron.Subscription;
import io.aeron.driver.MediaDriver;
import io.aeron.driver.ThreadingMode;
import io.aeron.logbuffer.BufferClaim;
import io.aeron.logbuffer.FragmentHandler;
import io.aeron.logbuffer.Header;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import org.agrona.DirectBuffer;
import org.agrona.IoUtil;
import org.agrona.concurrent.IdleStrategy;
import org.agrona.concurrent.UnsafeBuffer;
import org.jspecify.annotations.Nullable;

/** Aeron IPC between two processes, on exclusive publications. The leader's process also holds the media driver. */
abstract class AeronLink extends Link implements FragmentHandler {
    static final List<String> JVM_OPTIONS = List.of(
            "--add-opens=java.base/jdk.internal.misc=ALL-UNNAMED",
            "--add-opens=java.base/java.util.zip=ALL-UNNAMED",
            "-Dagrona.disable.bounds.checks=true");

    // These values were the fastest among sleeps from 50 µs to 1 ms, and terms from 1 to 64 MiB.
    static final String LATENCY_TERM = "8m";
    static final String RATE_TERM = "64m";
    private static final long DRIVER_SLEEP_NANOS = 1_000_000;

    /** Between measurements the driver sleeps longer, so that it does not disturb the other side of a pair. */
    private static final long RESTING_DRIVER_SLEEP_NANOS = 100_000_000;

    private static final int MAX_MTU = 65_504;
    private static final int FRAGMENTS_PER_POLL = 256;

    final ExclusivePublication publication;
    private final Image image;
    private final FragmentHandler assembler = new ImageFragmentAssembler(this, 0, true);
    private volatile boolean isResting;
    private volatile @Nullable Thread driverThread;

    AeronLink(ControlChannel control, boolean isLeader, String termLength) throws IOException {
        String folder = isLeader ? launchDriver() : control.receive();
        if (isLeader) control.send(folder);
        Aeron aeron =
                Aeron.connect(new Aeron.Context().aeronDirectoryName(folder).preTouchMappedMemory(true));
        String channel = CommonContext.IPC_CHANNEL + "?term-length=" + termLength;
        Subscription subscription = aeron.addSubscription(channel, isLeader ? 1 : 2);
        publication = aeron.addExclusivePublication(channel, isLeader ? 2 : 1);
        while (subscription.hasNoImages()) LockSupport.parkNanos(DRIVER_SLEEP_NANOS);
        image = subscription.imageAtIndex(0);
        control.send("connected");
        control.receive();
        // Both ends have mapped the files, and deleting them now leaves nothing behind however the processes end.
        if (isLeader) IoUtil.delete(new File(folder), false);
    }

    /** The driver only advances the publishers' limits, and must leave both processors to the publishers. */
    private String launchDriver() {
        var naps = new IdleStrategy() {
            @Override
            public void idle(int workCount) {
                if (workCount == 0) idle();
            }

            @Override
            public void idle() {
                driverThread = Thread.currentThread();
                LockSupport.parkNanos(isResting ? RESTING_DRIVER_SLEEP_NANOS : DRIVER_SLEEP_NANOS);
            }

            @Override
            public void reset() {}
        };
        return MediaDriver.launchEmbedded(new MediaDriver.Context()
                        .threadingMode(ThreadingMode.SHARED)
                        .sharedIdleStrategy(naps)
                        .termBufferSparseFile(false)
                        .ipcMtuLength(MAX_MTU))
                .aeronDirectoryName();
    }

    @Override
    final void setResting(boolean isNowResting) {
        isResting = isNowResting;
        LockSupport.unpark(driverThread);
    }

    @Override
    final void poll() {
        image.poll(assembler, FRAGMENTS_PER_POLL);
    }

    /** Returns whether to try again after this result of an offer or a claim. */
    static boolean mustRetry(long result) {
        if (result >= 0) return false;
        if (result == Publication.CLOSED || result == Publication.MAX_POSITION_EXCEEDED)
            throw new IllegalStateException(Publication.errorString(result));
        Thread.onSpinWait();
        return true;
    }

    /**
     * Writes a message straight into the log if it fits one frame, and reads each message where the handler gets it.
     */
    static final class OfBuffers extends AeronLink {
        private final BufferClaim claim = new BufferClaim();
        private final UnsafeBuffer source = new UnsafeBuffer(ByteBuffer.allocateDirect(publication.maxMessageLength()));

        OfBuffers(ControlChannel control, boolean isLeader, String termLength) throws IOException {
            super(control, isLeader, termLength);
        }

        @Override
        void send() {
            if (size <= publication.maxPayloadLength()) {
                while (mustRetry(publication.tryClaim(size, claim))) {}
                Payload.write(claim.buffer(), claim.offset(), size, sent++);
                claim.commit();
            } else {
                Payload.write(source, 0, size, sent++);
                while (mustRetry(publication.offer(source, 0, size))) {}
            }
        }

        @Override
        public void onFragment(DirectBuffer buffer, int offset, int length, Header header) {
            Payload.check(buffer, offset, length, received++);
        }
    }

    /** Offers an array, and receives each message into a new array. */
    static final class OfArrays extends AeronLink {
        private byte[] bytes = new byte[0];
        private final UnsafeBuffer source = new UnsafeBuffer(bytes);

        OfArrays(ControlChannel control, boolean isLeader, String termLength) throws IOException {
            super(control, isLeader, termLength);
        }

        @Override
        void send() {
            if (bytes.length != size) {
                bytes = new byte[size];
                source.wrap(bytes);
            }
            Payload.write(bytes, sent++);
            while (mustRetry(publication.offer(source, 0, size))) {}
        }

        @Override
        public void onFragment(DirectBuffer buffer, int offset, int length, Header header) {
            byte[] message = new byte[length];
            buffer.getBytes(offset, message);
            Payload.check(message, received++);
        }
    }
}
