#include "formats/klusters/xml.h"

#include "formats/xml_file.h"

#include <limits.h>
#include <math.h>
#include <unistd.h>

#define SYSTEM "/parameters/acquisitionSystem/"
#define GROUP "/parameters/spikeDetection/channelGroups/group[$group]/"

/* 0 unless the XPath expression gives a number from 0 to `most`. */
static double evaluate(const struct xml_file *file, const char *expression, double most)
{
    const double number = xml_file_number(file, NULL, expression);
    return number >= 0 && number <= most ? number : 0;
}

static struct klusters_parameters extract(const struct xml_file *file, int group)
{
    xml_file_set_number(file, "group", group);
    const int bits = (int)evaluate(file, SYSTEM "nBits", 64);
    const double volts = evaluate(file, SYSTEM "voltageRange div " SYSTEM "amplification", 1e6);
    return (struct klusters_parameters){
        .channels = (int)evaluate(file, "count(" GROUP "channels/channel)", INT_MAX),
        .samples = (int)evaluate(file, GROUP "nSamples", INT_MAX),
        .bits = bits,
        .recorded_channels = (int)evaluate(file, SYSTEM "nChannels", INT_MAX),
        .sample_rate = evaluate(file, SYSTEM "samplingRate", 1e7),
        .microvolts = bits ? ldexp(1e6 * volts, -bits) : 0};
}

bool klusters_xml_read(const char *path, int group, struct klusters_parameters *parameters,
                       sieve_error *error)
{
    *parameters = (struct klusters_parameters){0};
    if (access(path, F_OK) != 0)
        return true;
    AUTO(xml_file) file = {0};
    TRY(xml_file_open(path, &file, error));
    *parameters = extract(&file, group);
    return true;
}
