#ifndef RETRYD_BASE_HEX_H
#define RETRYD_BASE_HEX_H

/* 16 for a byte that is no hexadecimal digit. */
static inline unsigned hex_value(char byte)
{
    unsigned digit = (unsigned char)byte - (unsigned)'0';
    unsigned letter = ((unsigned char)byte | 0x20U) - 'a';
    return digit < 10 ? digit : letter < 6 ? letter + 10 : 16;
}

/* Of the lowest four bits. */
static inline char hex_digit(unsigned long value)
{
    return "0123456789abcdef"[value % 16];
}

#endif
