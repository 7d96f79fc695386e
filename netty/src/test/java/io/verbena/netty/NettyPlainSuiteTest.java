package io.verbena.netty;

import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.testsuite.transport.TestsuitePermutation.BootstrapFactory;
import io.netty.testsuite.transport.socket.SocketChannelEOFTest;
import io.netty.testsuite.transport.socket.SocketChannelNotYetConnectedTest;
import io.netty.testsuite.transport.socket.SocketConnectionAttemptTest;
import io.netty.testsuite.transport.socket.SocketShutdownOutputByPeerTest;
import io.netty.testsuite.transport.socket.SocketShutdownOutputBySelfTest;
import io.netty.testsuite.transport.socket.WriteBeforeRegisteredTest;
import io.verbena.stream.Hello;
import io.verbena.stream.StreamOptions;
import io.verbena.transport.ContextOptions;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.TestInfo;
import org.junit.jupiter.api.extension.ExtendWith;

/**
 * Netty's own socket tests in which the peer is a plain socket. A method that is overridden without {@code @Test} is
 * left out.
 */
@ExtendWith(TimeoutExtension.class)
class NettyPlainSuiteTest {
    private static EventLoopFixture tcp;

    @BeforeAll
    static void startLoops() {
        tcp = new EventLoopFixture(ContextOptions.builder(Map.of()).device("tcp"), StreamOptions.builder());
    }

    @AfterAll
    static void stopLoops() {
        tcp.stop();
    }

    private static List<BootstrapFactory<Bootstrap>> clients() {
        return List.of(() -> tcp.client().option(VerbenaSocketChannel.HELLO, Hello.NONE));
    }

    @Nested
    class ConnectionAttempt extends SocketConnectionAttemptTest {
        @Override
        protected List<BootstrapFactory<Bootstrap>> newFactories() {
            return clients();
        }

        /** It dials an address beyond this host. */
        @Override
        public void testConnectTimeout(TestInfo test) {}

        /** This case dials an address beyond this host too. */
        @Override
        public void testConnectCancellation(TestInfo test) {}
    }

    @Nested
    class EndOfFile extends SocketChannelEOFTest {
        @Override
        protected List<BootstrapFactory<Bootstrap>> newFactories() {
            return clients();
        }
    }

    @Nested
    class NotYetConnected extends SocketChannelNotYetConnectedTest {
        @Override
        protected List<BootstrapFactory<Bootstrap>> newFactories() {
            return clients();
        }
    }

    @Nested
    class ShutdownOutputBySelf extends SocketShutdownOutputBySelfTest {
        @Override
        protected List<BootstrapFactory<Bootstrap>> newFactories() {
            return clients();
        }
    }

    @Nested
    class WriteBeforeRegistered extends WriteBeforeRegisteredTest {
        @Override
        protected List<BootstrapFactory<Bootstrap>> newFactories() {
            return clients();
        }
    }

    @Nested
    class ShutdownOutputByPeer extends SocketShutdownOutputByPeerTest {
        @Override
        protected List<BootstrapFactory<ServerBootstrap>> newFactories() {
            return List.of(tcp::server);
        }
    }
}
