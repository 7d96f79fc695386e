package io.verbena.cli.support;

import io.verbena.base.Gid;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/** A TCP address as it was typed. An empty host stands for all of this machine's addresses. */
public record HostPort(String host, int port) {
    private static final Pattern FORM = Pattern.compile("(?:(?:\\[([^\\]]+)]|([^:\\[\\]\\s]*)):)?(\\d{1,5})");

    public static HostPort of(InetSocketAddress socket) {
        InetAddress address = socket.getAddress();
        String host = address instanceof Inet6Address ? Gid.of(address).toString() : address.getHostAddress();
        return new HostPort(host, socket.getPort());
    }

    private static HostPort parse(String text, String form) {
        Matcher parts = FORM.matcher(text.strip());
        if (!parts.matches() || Integer.parseInt(parts.group(3)) > 0xFFFF) throw wrong(text, form);
        String host = parts.group(1) != null ? parts.group(1) : parts.group(2) != null ? parts.group(2) : "";
        return new HostPort(host, Integer.parseInt(parts.group(3)));
    }

    private static TypeConversionException wrong(String text, String form) {
        return new TypeConversionException(
                "'%s' is not %s with a port up to 65535, such as localhost:7000 or [::1]:7000".formatted(text, form));
    }

    @Override
    public String toString() {
        return (host.contains(":") ? "[" + host + "]" : host.isEmpty() ? "*" : host) + ":" + port;
    }

    /** Reads {@code [HOST:]PORT}. */
    public static final class ToListenOn implements ITypeConverter<HostPort> {
        @Override
        public HostPort convert(String text) {
            return parse(text, "[HOST:]PORT");
        }
    }

    /** Reads {@code HOST:PORT}. */
    public static final class ToConnectTo implements ITypeConverter<HostPort> {
        @Override
        public HostPort convert(String text) {
            HostPort address = parse(text, "HOST:PORT");
            if (address.host.isEmpty() || address.port == 0) throw wrong(text, "HOST:PORT");
            return address;
        }
    }
}
