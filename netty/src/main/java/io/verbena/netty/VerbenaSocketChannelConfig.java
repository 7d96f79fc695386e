package io.verbena.netty;

import io.netty.buffer.ByteBufAllocator;
import io.netty.channel.ChannelOption;
import io.netty.channel.socket.DefaultSocketChannelConfig;
import io.netty.channel.socket.SocketChannel;
import io.netty.channel.socket.SocketChannelConfig;
import io.verbena.stream.Hello;
import java.util.Map;

/** The standard socket options, which apply to the TCP connection, and {@link VerbenaSocketChannel#HELLO}. */
final class VerbenaSocketChannelConfig extends DefaultSocketChannelConfig {
    private final Runnable onAutoReadCleared;
    private volatile Hello hello = Hello.DISCOVER;
    private volatile boolean isAllocatorChosen;

    VerbenaSocketChannelConfig(SocketChannel channel, TcpSocketAdapter socket, Runnable onAutoReadCleared) {
        super(channel, socket);
        this.onAutoReadCleared = onAutoReadCleared;
    }

    Hello hello() {
        return hello;
    }

    /** Sets the allocator unless the user has chosen one. The pool is known only once the channel is registered. */
    void setDefaultAllocator(ByteBufAllocator allocator) {
        if (!isAllocatorChosen) super.setAllocator(allocator);
    }

    @Override
    public SocketChannelConfig setAllocator(ByteBufAllocator allocator) {
        isAllocatorChosen = true;
        return super.setAllocator(allocator);
    }

    @Override
    public Map<ChannelOption<?>, Object> getOptions() {
        return getOptions(super.getOptions(), VerbenaSocketChannel.HELLO);
    }

    @Override
    @SuppressWarnings("unchecked") // The option says what T is.
    public <T> T getOption(ChannelOption<T> option) {
        return VerbenaSocketChannel.HELLO.equals(option) ? (T) hello : super.getOption(option);
    }

    @Override
    public <T> boolean setOption(ChannelOption<T> option, T value) {
        if (!VerbenaSocketChannel.HELLO.equals(option)) return super.setOption(option, value);
        validate(option, value);
        hello = (Hello) value;
        return true;
    }

    @Override
    protected void autoReadCleared() {
        onAutoReadCleared.run();
    }
}
