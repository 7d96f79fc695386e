package io.verbena.cli;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.messaging.BlockingEndpoint;
import io.verbena.messaging.BlockingPeer;
import io.verbena.messaging.ReceivedMessage;
import io.verbena.multirail.BlockingChannel;
import io.verbena.multirail.BlockingMultirailEndpoint;
import io.verbena.stream.BlockingStreamEndpoint;
import io.verbena.stream.StreamChannel;
import io.verbena.testing.ChildProcess;
import io.verbena.transport.Context;
import io.verbena.transport.Lease;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.Socket;
import java.time.Duration;
import java.util.HexFormat;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Plays the connecting end in fixed bytes, so that no wire format of the commands changes by accident. */
class CommandWireFormatTest {
    private static final Duration TIMEOUT = Duration.ofSeconds(60);
    private static final byte[] TEXT = "hi\n".getBytes(UTF_8);
    private static final byte[] COUNT = HexFormat.of().parseHex("0000000000000003");

    @ParameterizedTest
    @ValueSource(strings = {"stream", "messaging", "multirail"})
    void aPipe(String via) throws Exception {
        try (ChildProcess listener = Cli.startProcess("pipe --listen 127.0.0.1:0 --via " + via);
                Context context = Context.open()) {
            int port = Cli.portOf(listener);
            switch (via) {
                case "stream" -> sendByStream(context, port);
                case "messaging" -> sendByMessaging(context, port);
                default -> sendByMultirail(context, port);
            }

            assertThat(listener.awaitSuccess().output()).containsExactly("hi");
        }
    }

    private static void sendByStream(Context context, int port) throws IOException {
        try (StreamChannel channel = BlockingStreamEndpoint.open(context).connect("127.0.0.1", port)) {
            channel.outputStream().write(TEXT);
            channel.shutdownOutput();
            assertThat(channel.inputStream().readAllBytes()).isEqualTo(COUNT);
        }
    }

    private static void sendByMessaging(Context context, int port) throws InterruptedException {
        try (BlockingPeer peer = BlockingEndpoint.open(context).connect("127.0.0.1", port)) {
            peer.send(TEXT, TIMEOUT);
            try (ReceivedMessage reply = peer.request(COUNT, TIMEOUT)) {
                assertThat(reply.size()).isZero();
            }
        }
    }

    private static void sendByMultirail(Context context, int port) throws InterruptedException {
        try (BlockingChannel channel = BlockingMultirailEndpoint.open(context).connect("127.0.0.1", port);
                Lease text = context.lease(TEXT.length);
                Lease end = context.lease(0);
                Lease ack = context.lease(COUNT.length)) {
            text.segment().copyFrom(MemorySegment.ofArray(TEXT));
            channel.send(text, TIMEOUT);
            channel.send(end, TIMEOUT);
            channel.receive(ack, TIMEOUT);
            assertThat(ack.segment().toArray(JAVA_BYTE)).isEqualTo(COUNT);
        }
    }

    @Test
    void theGreetingOfPerf() throws Exception {
        try (ChildProcess listener = Cli.startProcess("perf --listen 127.0.0.1:0");
                var socket = new Socket(InetAddress.getLoopbackAddress(), Cli.portOf(listener))) {
            socket.getOutputStream().write("verbena perf 1\n\0\1\0x\0\0\0".getBytes(UTF_8));

            assertThat(socket.getInputStream().readNBytes(57))
                    .asString(UTF_8)
                    .matches("verbena perf 1\n\0\\$\0[-0-9a-f]{36}\0\0\0");
        }
    }
}
