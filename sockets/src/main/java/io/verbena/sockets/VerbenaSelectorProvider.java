package io.verbena.sockets;

import java.io.IOException;
import java.net.ProtocolFamily;
import java.net.StandardProtocolFamily;
import java.nio.channels.Channel;
import java.nio.channels.DatagramChannel;
import java.nio.channels.Pipe;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.channels.spi.AbstractSelector;
import java.nio.channels.spi.SelectorProvider;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Provides channels whose TCP connections can leave TCP, and selectors that take them together with the JDK's datagram
 * channels, pipes and Unix sockets. The agent makes it the JVM's default. Other programs use {@link
 * VerbenaSockets#selectorProvider}.
 */
public final class VerbenaSelectorProvider extends SelectorProvider {
    private final SocketUpgrader upgrader;
    private final SelectorProvider jdk;

    /** The JDK calls this constructor for the agent. */
    public VerbenaSelectorProvider() {
        this(VerbenaSockets.upgrader());
    }

    VerbenaSelectorProvider(SocketUpgrader upgrader) {
        this.upgrader = upgrader;
        // While the JDK is making this object its default provider, it gives null for that provider.
        this.jdk = Objects.requireNonNull(
                upgrader.jdk.provider(),
                "Only the agent can make this the default provider. Use -javaagent, or VerbenaSockets.selectorProvider().");
    }

    @Override
    public AbstractSelector openSelector() throws IOException {
        return new VerbenaSelector(this, jdk.openSelector(), new AdaptiveSpinner(upgrader.options.spinNanos));
    }

    @Override
    public SocketChannel openSocketChannel() throws IOException {
        return new UpgradableSocketChannel(this, upgrader, jdk.openSocketChannel());
    }

    @Override
    public SocketChannel openSocketChannel(ProtocolFamily family) throws IOException {
        SocketChannel channel = jdk.openSocketChannel(family);
        return family == StandardProtocolFamily.UNIX ? channel : new UpgradableSocketChannel(this, upgrader, channel);
    }

    @Override
    public ServerSocketChannel openServerSocketChannel() throws IOException {
        return new UpgradableServerSocketChannel(this, upgrader, jdk.openServerSocketChannel());
    }

    @Override
    public ServerSocketChannel openServerSocketChannel(ProtocolFamily family) throws IOException {
        ServerSocketChannel channel = jdk.openServerSocketChannel(family);
        return family == StandardProtocolFamily.UNIX
                ? channel
                : new UpgradableServerSocketChannel(this, upgrader, channel);
    }

    @Override
    public DatagramChannel openDatagramChannel() throws IOException {
        return jdk.openDatagramChannel();
    }

    @Override
    public DatagramChannel openDatagramChannel(ProtocolFamily family) throws IOException {
        return jdk.openDatagramChannel(family);
    }

    @Override
    public Pipe openPipe() throws IOException {
        return jdk.openPipe();
    }

    @Override
    public @Nullable Channel inheritedChannel() throws IOException {
        return jdk.inheritedChannel();
    }
}
