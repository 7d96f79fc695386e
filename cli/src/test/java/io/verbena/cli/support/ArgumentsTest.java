package io.verbena.cli.support;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.internal.util.ByteSizes;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import picocli.CommandLine.TypeConversionException;

class ArgumentsTest {
    @ParameterizedTest
    @CsvSource({
        "4096, 4096",
        "4k, 4096",
        "64KiB, 65536",
        "1M, 1048576",
        "1 MB, 1048576",
        "1.5g, 1610612736",
        "8B, 8",
        "2 kib, 2048"
    })
    void sizesReadAsPeopleTypeThem(String text, long bytes) {
        assertThat(new SizeConverter().convert(text)).isEqualTo(bytes);
        assertThat(new SizeConverter().convert(ByteSizes.format(bytes))).isEqualTo(bytes);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "k", "-1", "1.5", "1e3", "4i", "99999999999T"})
    void whatIsNoSizeIsRefused(String text) {
        assertThatThrownBy(() -> new SizeConverter().convert(text)).isInstanceOf(TypeConversionException.class);
    }

    @ParameterizedTest
    @CsvSource({
        "7000, '', 7000",
        ":0, '', 0",
        "node-1.example:80, node-1.example, 80",
        "10.0.0.1:65535, 10.0.0.1, 65535",
        "[::1]:7000, ::1, 7000"
    })
    void addressesTakeNamesAndBothFamilies(String text, String host, int port) {
        assertThat(new HostPort.ToListenOn().convert(text)).isEqualTo(new HostPort(host, port));
    }

    @ParameterizedTest
    @ValueSource(strings = {"host", "host:", "host:65536", "::1:7000", "[::1]", "7000", "host:0"})
    void whatCannotBeConnectedToIsRefused(String text) {
        assertThatThrownBy(() -> new HostPort.ToConnectTo().convert(text)).isInstanceOf(TypeConversionException.class);
    }
}
